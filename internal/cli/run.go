package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
	"fountain/internal/datadir"
	"fountain/internal/runtimes"
)

// run is one `fountain run` or `fountain chat`.
type run struct {
	*app
	launchFlags
	runtime, model string
	sendCredential bool
	skipCheck      bool

	server target
	client *client.Client
}

func (a *app) runCommand() *cobra.Command {
	r := &run{app: a}
	cmd := command("run [AGENT] -p TEXT", "Run a prompt in a new sandbox, and print the reply", cobra.MaximumNArgs(1), r.do)
	cmd.Long = cmd.Short + ".\n\nWith no server configured, it starts one on this host in the background. With no\n" +
		"agent, it picks a runtime from the model credential in the environment."
	r.addFlags(cmd)
	return cmd
}

func (r *run) addFlags(cmd *cobra.Command) {
	r.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.runtime, "runtime", "", "with no agent: claude, codex, gemini, opencode or shell")
	flags.StringVar(&r.model, "model", "", "with no agent: the model, as provider/model")
	flags.BoolVar(&r.sendCredential, "send-credential", false, "store the environment's model credential on a remote server too")
	flags.BoolVar(&r.skipCheck, "no-check", false, "store that credential without asking its provider")
}

func (r *run) do(ctx context.Context, args []string) error {
	prompt, err := r.read(r.stdin)
	if err != nil {
		return err
	}
	launched, err := r.launchAny(ctx, args, prompt)
	if err != nil {
		return err
	}
	if err = r.followTurn(ctx, r.client, launched.id, launched.turn); err == nil || r.repository.URL != "" {
		r.suggestNext(launched.id, "fountain conv prompt "+r.idForTyping(launched.id)+" -p TEXT")
	}
	return err
}

// idForTyping is short on a terminal, and whole for a script.
func (a *app) idForTyping(id string) string {
	if _, shown := a.stderr.(terminal); shown {
		return shortID(id)
	}
	return id
}

func (r *run) suggestNext(id, goOn string) {
	if r.options.Launch.TerminateWhenDone {
		return
	}
	paint(r.stderr, dim, "▸ to go on: "+goOn+"\n")
	if r.repository.URL != "" {
		paint(r.stderr, dim, "▸ to take its work: fountain diff "+r.idForTyping(id)+" | "+applyCommandFor(r.repository.URL)+"\n")
	}
}

// launchAny launches the agent that args names, or else one that suits the credentials at hand.
func (r *run) launchAny(ctx context.Context, args []string, prompt client.Prompt) (launched started, err error) {
	if r.server, err = r.target(); err != nil {
		return launched, err
	}
	if len(args) == 1 {
		return r.launchNamed(ctx, args[0], prompt)
	}
	return r.launchDefault(ctx, prompt)
}

func (r *run) launchNamed(ctx context.Context, name string, prompt client.Prompt) (launched started, err error) {
	if r.runtime != "" || r.model != "" {
		return launched, errors.New("an agent has its own runtime and model: give either AGENT, or --runtime and --model")
	}
	if r.client, err = r.connect(ctx); err != nil {
		return launched, err
	}
	agent, err := agents.Find(ctx, r.client, name)
	if err != nil {
		return launched, err
	}
	launched, err = r.startConversation(ctx, r.client, &r.launchFlags, agent.ID, prompt)
	if !client.IsCode(err, "no_inference_credential") {
		return launched, err
	}
	if _, err := r.equip(ctx, choicesFor(agent.Runtime, agent.Model)); err != nil {
		return launched, err
	}
	return r.startConversation(ctx, r.client, &r.launchFlags, agent.ID, prompt)
}

func (r *run) launchDefault(ctx context.Context, prompt client.Prompt) (launched started, err error) {
	choices, err := r.choices()
	if err != nil {
		return launched, err
	}
	if !r.server.exists() && !slices.ContainsFunc(choices, r.inEnvironment) {
		return launched, whatToSet(choices)
	}
	if r.client, err = r.reach(ctx, r.server); err != nil {
		return launched, err
	}
	chosen, err := r.equip(ctx, choices)
	if err != nil {
		return launched, err
	}
	agentID, err := r.defaultAgent(ctx, chosen)
	if err != nil {
		return launched, err
	}
	return r.startConversation(ctx, r.client, &r.launchFlags, agentID, prompt)
}

// choice is a runtime with a model, and a credential that would serve it. A
// runtime that needs none has a zero credential.
type choice struct {
	runtime, model string
	credential     runtimes.Credential
}

func choicesFor(name, model string) []choice {
	runtime, known := runtimes.Lookup(name)
	if !known {
		return nil
	}
	if !runtime.NeedsModel() {
		return []choice{{runtime: name}}
	}
	models := runtime.Models
	if model != "" {
		models = []string{model}
	}
	var choices []choice
	for _, model := range models {
		for _, credential := range runtime.Accepts(model) {
			choices = append(choices, choice{name, model, credential})
		}
	}
	return choices
}

// choices lists what the flags allow, best first.
func (r *run) choices() ([]choice, error) {
	names := []string{"claude", "codex", "gemini"}
	if r.runtime != "" {
		runtime, known := runtimes.Lookup(r.runtime)
		if !known || r.runtime == "acp" {
			return nil, errors.New("--runtime must be claude, codex, gemini, opencode or shell")
		}
		if err := runtime.CheckModel(r.model); err != nil && r.model != "" {
			return nil, fmt.Errorf("--model %w", err)
		}
		names = []string{r.runtime}
	}
	var choices []choice
	for _, name := range names {
		choices = append(choices, choicesFor(name, r.model)...)
	}
	if len(choices) == 0 {
		return nil, fmt.Errorf("--model must start with %s/", strings.Join(runtimes.ModelProviders, "/ or "))
	}
	return choices, nil
}

func (r *run) inEnvironment(c choice) bool {
	return c.credential.Variable == "" || strings.TrimSpace(r.getenv(c.credential.Variable)) != ""
}

// equip picks the first choice that has a credential: in the environment, from
// where it is stored, or else on the account already.
func (r *run) equip(ctx context.Context, choices []choice) (choice, error) {
	offered := slices.IndexFunc(choices, r.inEnvironment)
	if offered >= 0 && choices[offered].credential.Variable == "" {
		return choices[offered], nil
	}
	holder, running, _ := datadir.Running(r.server.dataDir) // on an error it counts as remote
	if local := running && holder.URL == r.client.BaseURL; offered >= 0 && (local || r.sendCredential) {
		if local {
			if err := r.matchModelURLs(ctx, holder); err != nil {
				return choice{}, err
			}
		}
		return choices[offered], r.storeCredential(ctx, choices[offered].credential)
	}
	held, err := r.client.InferenceCredentials(ctx)
	if err != nil {
		return choice{}, err
	}
	for _, c := range choices {
		if slices.Contains(held, client.InferenceCredential{Provider: c.credential.Provider, Set: true}) {
			return c, nil
		}
	}
	if offered >= 0 {
		return choice{}, fmt.Errorf("the account at %s has no model credential; add --send-credential to store your %s there",
			r.client.BaseURL, choices[offered].credential.Variable)
	}
	return choice{}, whatToSet(choices)
}

func whatToSet(choices []choice) error {
	var variables []string
	for _, c := range choices {
		if !slices.Contains(variables, c.credential.Variable) {
			variables = append(variables, c.credential.Variable)
		}
	}
	slices.Sort(variables)
	return fmt.Errorf("no model credential was found: set %s\nTo try a sandbox with no model: fountain run --runtime shell -p 'uname -a'",
		strings.Join(variables, " or "))
}

// matchModelURLs keeps a credential that is meant for a gateway from going anywhere else.
func (r *run) matchModelURLs(ctx context.Context, holder datadir.Holder) (err error) {
	switch wanted := r.modelURLs(); {
	case holder.ModelURLs == wanted, !holder.Background && wanted == "":
		return nil
	case !holder.Background || r.server.baseURL != "":
		return fmt.Errorf("the server at %s was started with other values of %s than this shell has, so the credential was not sent; restart it from here",
			holder.URL, strings.Join(modelURLVariables, ", "))
	}
	if _, err := stopServer(ctx, r.server.dataDir); err != nil {
		return err
	}
	r.client, err = r.reach(ctx, r.server)
	return err
}

// storeCredential has it checked first, since an agent retries a bad one for minutes.
func (r *run) storeCredential(ctx context.Context, credential runtimes.Credential) error {
	value := r.getenv(credential.Variable)
	err := r.client.SetInferenceCredential(ctx, credential.Provider, value, !r.skipCheck)
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case !refused:
		return err
	case refusal.Code == "network" && strings.Contains(string(refusal.Body), `"provider_status"`):
		// It answered, but not about the credential: a gateway with no model list, say.
		return r.client.SetInferenceCredential(ctx, credential.Provider, value, false)
	}
	cause, _, _ := strings.Cut(refusal.Message, " To store it unchecked")
	return fmt.Errorf("%s cannot be used: %s\nFix it, or add --no-check to use it anyway", credential.Variable, cause)
}

// defaultAgent finds or makes the agent that runs a choice.
func (r *run) defaultAgent(ctx context.Context, chosen choice) (string, error) {
	name := "run-" + chosen.runtime
	if r.model != "" || chosen.runtime == "opencode" {
		name += "-" + chosen.model
	}
	if agent, err := agents.Find(ctx, r.client, name); err == nil {
		return agent.ID, nil
	}
	agent, err := r.client.CreateAgent(ctx, client.AgentInput{
		Name: client.Set(name), Description: client.Set("Made by fountain run."),
		Runtime: client.Set(chosen.runtime), Model: client.Set(chosen.model),
	})
	if err != nil {
		// Another run may have made it meanwhile.
		if agent, findErr := agents.Find(ctx, r.client, name); findErr == nil {
			return agent.ID, nil
		}
	}
	return agent.ID, err
}
