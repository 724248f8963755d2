package cli

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/sandbox"
)

// checkoutsDir is where --repo DIR puts a checkout. `fountain diff` knows such a conversation by it.
const checkoutsDir = sandbox.Home + "/checkout/"

// repositoryVariables are set in git's hooks. They would aim a command that is meant for our clone at the user's repository.
var repositoryVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG"}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVariables, name)
	})
	printed, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = errors.New(cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	}
	return strings.TrimSuffix(string(printed), "\n"), err
}

// applyCommandFor applies a patch to the whole repository: below its root, git skips the paths outside.
func applyCommandFor(repository string) string {
	root, err := git(context.Background(), repository, "rev-parse", "--show-toplevel")
	here, _ := os.Stat(".")
	if there, _ := os.Stat(root); err != nil || os.SameFile(here, there) {
		return "git apply"
	}
	return "git -C " + shellWord(root) + " apply"
}

// startOnCheckout launches with no prompt, sends the checkout that dir is in, and then prompts.
func (a *app) startOnCheckout(ctx context.Context, c *client.Client, dir string, options client.RunOptions, prompt client.Prompt) (s started, err error) {
	launch := &options.Launch
	if launch.Cwd != "" || launch.SandboxID != "" || launch.ChannelID != "" || launch.SandboxMode == "persistent" {
		return s, errors.New("--repo DIR gets a sandbox and a directory of its own: leave out --cwd, --sandbox, --sandbox-mode and --channel")
	}
	places, err := git(ctx, dir, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return s, fmt.Errorf("--repo %s must be a git checkout or an https:// address: %w", dir, err)
	}
	root, prefix, _ := strings.Cut(places, "\n")
	there := checkoutsDir + filepath.Base(root)
	launch.Cwd, launch.SandboxMode = path.Join(there, prefix), "ephemeral"
	if s.id, _, err = c.Start(context.WithoutCancel(ctx), "", options); err != nil {
		return s, err
	}
	if err = a.sendCheckout(ctx, c, s.id, root, there); err == nil && prompt.Prompt != "" {
		s.turn, err = c.Submit(context.WithoutCancel(ctx), s.id, prompt)
	}
	if err != nil {
		_ = c.Terminate(context.WithoutCancel(ctx), s.id) // its idle timeout is the fallback
	}
	return s, err
}

func (a *app) sendCheckout(ctx context.Context, c *client.Client, id, root, there string) error {
	if err := a.awaitSandbox(ctx, c, id); err != nil {
		return err
	}
	conversation, err := c.Conversation(ctx, id)
	if err != nil {
		return err
	}
	t := a.newTranscript(id)
	defer t.endReply()
	t.spinner.show("sending the checkout")
	var sent int
	err = sendTree(ctx, c, conversation.SandboxID, "~"+strings.TrimPrefix(there, sandbox.Home), "git reset --quiet", func(archive *tar.Writer) (err error) {
		sent, err = packCheckout(ctx, archive, root, func(name string) { t.note(yellow, "▸ %s is a repository of its own, and was not sent", name) })
		return err
	})
	if err != nil {
		return fmt.Errorf("send the checkout: %w", err)
	}
	t.note(dim, "▸ checkout: done (files: %d)", sent)
	return c.StartDiff(ctx, conversation.SandboxID, there)
}

// packCheckout packs recent history and the files that git does not ignore. The
// history is a new clone's, since .git may hold credentials, hooks and stashes.
func packCheckout(ctx context.Context, archive *tar.Writer, root string, leftOut func(name string)) (files int, err error) {
	clone, err := os.MkdirTemp("", "fountain-checkout-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(clone)
	if _, err := git(ctx, clone, "clone", "--quiet", "--no-local", "--depth=50", "--no-checkout", "--template=", "--origin=origin", "--", root, "."); err != nil {
		return 0, err
	}
	// The clone's settings describe this host's file system, and lead back here.
	if _, err := git(ctx, clone, "remote", "remove", "origin"); err != nil {
		return 0, err
	}
	for _, hostOnly := range []string{"core.ignorecase", "core.precomposeunicode"} {
		_, _ = git(ctx, clone, "config", "--unset", hostOnly) // fails where it is not set
	}
	if err := archive.AddFS(os.DirFS(clone)); err != nil {
		return 0, err
	}
	listing, err := git(ctx, root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return 0, err
	}
	names := strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })
	slices.Sort(names)
	for _, name := range slices.Compact(names) { // a conflicted file is listed once for each side
		info, err := os.Lstat(filepath.Join(root, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return 0, err
		}
		if _, err := os.Lstat(filepath.Join(root, name, ".git")); info.IsDir() && err == nil {
			leftOut(name)
		}
		if err := addFile(archive, filepath.Join(root, name), name, info); err != nil {
			return 0, err
		}
		files++
	}
	return files, nil
}
