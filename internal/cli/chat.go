package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) chatCommand() *cobra.Command {
	r := &run{app: a}
	var resume string
	cmd := command("chat [AGENT]", "Talk with an agent, turn by turn", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		prompt, err := r.readIfGiven(a.stdin)
		if err != nil {
			return err
		}
		id, err := r.openChat(ctx, args, resume)
		if err != nil {
			return err
		}
		defer r.suggestNext(id, "fountain chat --resume "+shortID(id))
		return r.chat(ctx, id, prompt)
	})
	cmd.Long = cmd.Short + ".\n\nCtrl-C interrupts a turn. Ctrl-D leaves, and the conversation stays. With no\nagent, it picks one as `fountain run` does."
	r.addFlags(cmd)
	cmd.Flags().StringVar(&resume, "resume", "", "go on with this `conversation`")
	for _, launchOnly := range []string{"repo", "vault", "environment", "permission", "runtime", "model"} {
		cmd.MarkFlagsMutuallyExclusive("resume", launchOnly)
	}
	return cmd
}

func (r *run) openChat(ctx context.Context, args []string, resume string) (id string, err error) {
	if resume == "" {
		r.showBuild = true
		started, err := r.launchAny(ctx, args, client.Prompt{})
		return started.id, err
	}
	if len(args) > 0 {
		return "", errors.New("give either AGENT or --resume")
	}
	if r.client, err = r.connect(ctx); err != nil {
		return "", err
	}
	if id, err = conversations.ID(ctx, r.client, resume); err != nil {
		return "", err
	}
	turns, err := r.client.Turns(ctx, id)
	if len(turns) > 0 {
		r.printTurn(r.stderr, turns[len(turns)-1])
	}
	return id, err
}

// chat runs first, if it has text, and then each line that is typed. Lines from a pipe stop at a failed turn.
func (r *run) chat(ctx context.Context, id string, first client.Prompt) error {
	// From here on, Ctrl-C belongs to the turn.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if r.interactive() {
		paint(r.stderr, dim, "Ctrl-C interrupts a turn. Ctrl-D leaves.\n")
	}
	for q, prompt := (&question{prompt: "> "}), first; ctx.Err() == nil; prompt = (client.Prompt{}) {
		if prompt.Prompt == "" {
			if r.interactive() {
				fmt.Fprintln(r.stderr)
			}
			line, err := r.ask(ctx, q)
			if errors.Is(err, io.EOF) || line == "/exit" {
				return nil
			} else if err != nil {
				return err
			}
			if prompt.Prompt = line; strings.TrimSpace(line) == "" {
				continue
			}
		}
		err := r.chatTurn(ctx, id, prompt)
		if err != nil && (!r.interactive() || client.IsCode(err, "conversation_terminated")) {
			return err
		} else if err != nil {
			paint(r.stderr, red, "▸ "+err.Error()+"\n")
		}
	}
	return context.Cause(ctx)
}

func (r *run) chatTurn(ctx context.Context, id string, prompt client.Prompt) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	prompt.Queue = true
	turn, err := r.client.Submit(context.WithoutCancel(ctx), id, prompt)
	if err != nil {
		return err
	}
	return r.followTurn(ctx, r.client, id, turn)
}
