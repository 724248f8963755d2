package trusted

import (
	"os"
	"testing"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/sandboxtest"
)

func TestTrusted(t *testing.T) {
	sandboxtest.Conform(t, sandboxtest.Subject{
		New: func(t *testing.T) sandbox.Provider {
			p, err := New(t.TempDir() + "/machines")
			sandboxtest.Must(t, err)
			return p
		},
		Cut: func(t *testing.T, p sandbox.Provider) func() {
			dir := p.(*Provider).dir
			sandboxtest.Must(t, os.Rename(dir, dir+".away"))
			return func() { sandboxtest.Must(t, os.Rename(dir+".away", dir)) }
		},
	})
}
