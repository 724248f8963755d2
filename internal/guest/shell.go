package guest

import (
	"os"
	"slices"

	"fountain/internal/guest/shell"
)

// ShellAdapter is the command line of the shell runtime's ACP agent. The guest
// runs its own executable for it, whatever PATH says.
var ShellAdapter = []string{"fountain", "internal-shell-adapter"}

// The adapter starts here and not from main, so that it works in any binary
// that holds a guest and skips the start-up cost of the server's packages.
func init() {
	if slices.Equal(os.Args[1:], ShellAdapter[1:]) {
		shell.Serve(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}
