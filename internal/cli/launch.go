package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

// promptFlags are -p and -i.
type promptFlags struct {
	text   string
	images []string
}

func (f *promptFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.text, "prompt", "p", "", "what to ask; - reads it from stdin")
	cmd.Flags().StringArrayVarP(&f.images, "image", "i", nil, "a picture to attach; may be repeated")
}

var errNoPrompt = errors.New("say what to ask with -p TEXT, or -p - to read stdin")

func (f *promptFlags) read(stdin io.Reader) (prompt client.Prompt, err error) {
	if prompt.Prompt = f.text; f.text == "-" {
		typed, err := io.ReadAll(stdin)
		if err != nil {
			return prompt, err
		}
		prompt.Prompt = string(typed)
	}
	if strings.TrimSpace(prompt.Prompt) == "" {
		return prompt, errNoPrompt
	}
	for _, path := range f.images {
		image, err := os.ReadFile(path)
		if err != nil {
			return prompt, err
		}
		prompt.Images = append(prompt.Images, client.Image{Data: base64.StdEncoding.EncodeToString(image), MediaType: http.DetectContentType(image)})
	}
	return prompt, nil
}

// launchFlags are what `run` and `conv create` share.
type launchFlags struct {
	promptFlags
	vault, environment string
	launch             client.Launch
}

func (f *launchFlags) addTo(cmd *cobra.Command) {
	f.promptFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.vault, "vault", "", "a vault whose secrets the agent gets")
	flags.StringVar(&f.environment, "environment", "", "an environment in place of the agent's own")
	flags.StringVar(&f.launch.Cwd, "cwd", "", "the directory in the sandbox where the agent works")
	flags.StringVar(&f.launch.Title, "title", "", "the conversation's title")
	flags.StringVar(&f.launch.SandboxID, "sandbox", "", "the id of a sandbox to share")
	flags.StringVar(&f.launch.SandboxMode, "sandbox-mode", "", "ephemeral or persistent, in place of the agent's own")
}

func (f *launchFlags) start(ctx context.Context, c *client.Client, agentID string, prompt client.Prompt) (launched client.Launched, err error) {
	launch := f.launch
	launch.AgentID, launch.Prompt, launch.Images = agentID, prompt.Prompt, prompt.Images
	if launch.VaultID, err = vaults.id(ctx, c, f.vault); err != nil {
		return launched, err
	}
	if launch.EnvironmentID, err = environments.id(ctx, c, f.environment); err != nil {
		return launched, err
	}
	return c.Launch(ctx, launch)
}
