package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"fountain/internal/datadir"
)

// offerTrusted adds --trusted to a command that may start this host's server. A
// server that was started with it serves such a command only with it again.
func (a *app) offerTrusted(cmd *cobra.Command) *cobra.Command {
	trusted := cmd.Flags().Bool("trusted", false, "where no sandbox can run, run the agent as this user with no isolation")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		t, err := a.target()
		if err != nil {
			return err
		}
		holder, running, _ := datadir.Running(t.dataDir)
		switch {
		case *trusted && t.baseURL != "":
			return errors.New("--trusted is for this host's own server; for another, use `fountain runner --trusted`")
		case *trusted:
			return os.Setenv("FOUNTAIN_TRUSTED_IF_NEEDED", "true")
		case t.baseURL == "" && running && holder.Trusted:
			return errors.New("this host's server runs agents with no isolation: pass --trusted again, or end it with `fountain stop`")
		}
		return nil
	}
	return cmd
}
