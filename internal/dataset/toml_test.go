package dataset

import (
	"strings"
	"testing"

	"blvq/internal/testkit"
)

func TestTOMLNestingIsCountedOutsideStringsAndComments(t *testing.T) {
	deep, long := strings.Repeat("[{a.", 20), strings.Repeat("k", 200)
	for _, opening := range []string{
		"# it's " + deep, `a = "\"` + deep + long + `"`, `a = '` + deep + `\'`, `a = """` + "\n\"" + deep + `\""""""`, "a = '''\n'" + deep + "''''",
		"a = [" + strings.Repeat("[0.5], {b.c = 1.5}, ", 20) + "]", "a.b.c.d.e.f.g.h = [[[[[[[[1]]]]]]]]",
	} {
		if _, err := ReadTOML(testkit.WriteFile(t, "a.toml", opening)); err != nil {
			t.Errorf("%s: %v", opening, err)
		}
		for _, excess := range []string{"z = [[[[[[[[[", "z = " + strings.Repeat("{z=", 9), `a.b."c".'d' . e.f.g.h.i = 1`, "[" + long + "]", `"` + long + `" = 1`} {
			_, err := ReadTOML(testkit.WriteFile(t, "a.toml", opening+"\n"+excess))
			testkit.WantError(t, err, "a.toml", "the limit of")
		}
	}
}
