package plugins

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"blvq/internal/testkit"
)

// watchLeftovers has the test plugin start a child. The function returned fails the test if either of the two, or a
// temporary file, remains. Processes are looked up in /proc, so only Linux checks them.
func watchLeftovers(t *testing.T) func() {
	pids := filepath.Join(t.TempDir(), "pids")
	// t.TempDir would be too long a place for a socket.
	temporary := testkit.Must(os.MkdirTemp("", "blvq")) //nolint:usetesting
	t.Cleanup(func() { testkit.Check(os.RemoveAll(temporary)) })
	t.Setenv(pidsVariable, pids)
	t.Setenv("TMPDIR", temporary)
	return func() {
		t.Helper()
		for pid := range strings.FieldsSeq(string(testkit.Must(os.ReadFile(pids)))) {
			for deadline := time.Now().Add(10 * time.Second); isRunning(pid); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("process %s is still running", pid)
				}
			}
		}
		if files := testkit.Must(os.ReadDir(temporary)); len(files) > 0 {
			t.Errorf("temporary files remain: %v", files)
		}
	}
}

func isRunning(pid string) bool {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	return err == nil && !strings.Contains(string(status), "(zombie)")
}

func TestAPluginDiesWithAHostThatIsKilled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test looks processes up in /proc")
	}
	wantNothingLeft := watchLeftovers(t)
	host := exec.CommandContext(t.Context(), self().Path, hostArgument)
	output := testkit.Must(host.StdoutPipe())
	testkit.Check(host.Start())
	testkit.Must(bufio.NewReader(output).ReadString('\n'))
	testkit.Check(host.Process.Kill())
	testkit.WantError(t, host.Wait(), "killed")
	wantNothingLeft()
}
