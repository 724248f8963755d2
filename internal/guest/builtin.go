package guest

import (
	"os"
	"slices"

	"fountain/internal/guest/shell"
	"fountain/internal/guest/tool"
)

// ShellAdapter is the command line of the shell runtime's ACP agent.
var ShellAdapter = []string{"fountain", "internal-shell-adapter"}

const toolCommand = "internal-tool"

// Tool is the command line of one of package tool's programs.
func Tool(args ...string) []string { return append([]string{"fountain", toolCommand}, args...) }

// isBuiltIn reports whether the guest runs its own executable for a command, whatever PATH says.
func isBuiltIn(argv []string) bool {
	return slices.Equal(argv, ShellAdapter) || len(argv) > 2 && slices.Equal(argv[:2], Tool())
}

// They start here and not from main, so that they work in any binary that holds
// a guest and skip the start-up cost of the server's packages.
func init() {
	switch {
	case slices.Equal(os.Args[1:], ShellAdapter[1:]):
		shell.Serve(os.Stdin, os.Stdout)
		os.Exit(0)
	case len(os.Args) > 2 && os.Args[1] == toolCommand:
		os.Exit(tool.Main(os.Args[2], os.Args[3:]))
	}
}
