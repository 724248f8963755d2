// Command scripted-agent is the scripted ACP agent as a small static program, for use inside a sandbox.
package main

import (
	"os"

	"fountain/internal/testkit/scriptedagent"
)

func main() { scriptedagent.Serve(os.Stdin, os.Stdout) }
