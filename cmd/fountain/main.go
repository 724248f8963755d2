// Fountain runs coding agents on machines of their own, behind one API.
package main

import (
	"os"

	"fountain/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
