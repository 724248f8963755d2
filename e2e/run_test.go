//go:build linux

package e2e

import "testing"

func TestOneCommandRunsAPromptWithNoSetUp(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, h *host) {
		h = h.With("DATABASE_URL=postgres://a-projects-own", "PORT=1")
		t.Cleanup(func() {
			h.Fountain("stop")
			killGuestsOf(h.DataDir())
		})
		first := h.Fountain("run", "--runtime", "shell", "-p", "uname -s; id -u; ls /")
		contains(t, first.OK(), "Linux\n0\n", "home\n")
		contains(t, first.Stderr, "fountain stop")

		second := h.Fountain("run", "--runtime", "shell", "-p", "echo out; exit 3")
		if lacks(t, second.Stderr, "Started"); second.Status != 3 || second.Stdout != "out\n" {
			t.Errorf("got %+v", second)
		}
	})
}
