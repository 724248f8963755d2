// Package tool holds the programs that the server runs inside a sandbox to reach
// its files and give it a terminal. They run as any command there does, so no
// path or link can take them further than the agent itself can go.
package tool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// RootVariable names the directory that stands for /, where a sandbox is only a directory.
const RootVariable = "FOUNTAIN_ROOT"

// The tools, each of which takes one argument.
const (
	List     = "list"     // a directory, as a Listing
	Read     = "read"     // a file: its size on a line, then its bytes
	Write    = "write"    // a file, from stdin; a second argument is its mode in octal
	Archive  = "archive"  // a directory or a file, as a tar
	Terminal = "terminal" // runs a command line, or with "" a login shell; stdin is Input messages
)

// The exit codes of a tool that failed.
const (
	ExitFailed   = 1
	ExitNotFound = 2
)

// Main runs a tool and returns its exit code.
func Main(name string, args []string) int {
	args = append(args, "", "")
	var err error
	switch path := resolve(args[0]); name {
	case List:
		err = list(path)
	case Read:
		err = read(path)
	case Write:
		err = write(path, args[1])
	case Archive:
		err = archive(path)
	case Terminal:
		var code int
		if code, err = terminal(args[0]); err == nil {
			return code
		}
	default:
		err = fmt.Errorf("this sandbox's guest has no tool %q", name)
	}
	if err == nil {
		return 0
	}
	if fmt.Fprintln(os.Stderr, err); errors.Is(err, fs.ErrNotExist) {
		return ExitNotFound
	}
	return ExitFailed
}

// resolve starts a relative path at the working directory.
func resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Join(os.Getenv(RootVariable), filepath.Clean(path))
	}
	return filepath.Clean(path)
}
