package hub

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryKindOfRequestOutlastsCutsAndABusyServer(t *testing.T) {
	for _, name := range []string{"3", testCommit, "config.json", weightsName} {
		troubles := []http.HandlerFunc{answer(429, ""), answer(502, ""), answer(200, "{", "Content-Length", "1000"), answer(504, "")}
		h := newHub(t)
		h.fail(name, troubles...)
		dir, cleanup, err := h.client.Peek(t.Context(), testID, wanted)
		must(t, err)
		checkFile(t, dir+"/config.json", config)
		must(t, cleanup())
		h.fail(name, troubles...)
		h.download(t)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	h, start := newHub(t), time.Now()
	h.fail(weightsName, answer(429, "", "Retry-After", "1"))
	if h.download(t); time.Since(start) < time.Second {
		t.Errorf("asked again after %s", time.Since(start))
	}
}

func TestOnlyTheSameOriginKeepsTheToken(t *testing.T) {
	request := func(address string) *http.Request {
		r := httptest.NewRequest(http.MethodGet, address, nil)
		r.Header.Set("Authorization", testToken)
		return r
	}
	for chain, want := range map[string]bool{
		"https://hub.test/b": true, "https://HUB.test:443/b": true,
		"https://cdn.hub.test/b": false, "https://hub.test:8443/b": false, "http://hub.test/b": false, "https://hub.test@other.test/b": false,
		"https://other.test/b https://other.test/c": false, "https://other.test/b https://hub.test/c": false,
	} {
		via := []*http.Request{request("https://hub.test/a")}
		for address := range strings.FieldsSeq(chain) {
			next := request(address)
			must(t, checkRedirect(next, via))
			via = append(via, next)
		}
		if got := via[len(via)-1].Header.Get("Authorization") != ""; got != want {
			t.Errorf("%s: the token is sent: %t", chain, got)
		}
	}
}

func TestAnEchoedTokenReachesNoErrorAndNoFile(t *testing.T) {
	notHTTP := func(w http.ResponseWriter, _ *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(connection, "%s\r\n\r\n", testToken)
			_ = connection.Close() // the client's error is what counts
		}
	}
	for _, c := range []struct {
		path  string
		fault http.HandlerFunc
		want  string
	}{
		{weightsName, notHTTP, "malformed"},
		{weightsName, answer(302, "", "Location", "/%zz/"+testToken), "Location"},
		{weightsName, answer(500, testToken, "X-Error-Message", testToken), "HTTP 500"},
		{testCommit, serveJSON([]object{{"type": "file", "path": "../" + testToken, "oid": configDigest}}), "unsafe"},
	} {
		h := newHub(t)
		h.fail(c.path, slices.Repeat([]http.HandlerFunc{c.fault}, 4*maxAttempts)...)
		h.checkRefusal(t, c.want)
		cache := os.DirFS(h.client.CacheDir)
		must(t, fs.WalkDir(cache, ".", func(path string, _ fs.DirEntry, err error) error {
			if content, _ := fs.ReadFile(cache, path); strings.Contains(path+string(content), testToken) {
				t.Errorf("%s holds the token", path)
			}
			return err
		}))
	}
}

func TestATokenThatIsNoValidHeaderIsNotQuoted(t *testing.T) {
	h := newHub(t)
	h.client.Token = testToken + "\nsecond line of the secret"
	h.checkRefusal(t, "Authorization")
}
