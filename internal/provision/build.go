package provision

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/layer"
	"fountain/internal/sandbox"
	"fountain/internal/store/db"
)

// build works out one sandbox's disk, a layer at a time.
type build struct {
	*spec
	// layered is nil if the provider has no layers.
	layered sandbox.Layered
	disk    sandbox.Disk
	// inline is what must run in the sandbox itself.
	inline []step
	// restored is the newest layer from the cache that is not yet reported.
	restored string
}

func (b *build) run(ctx context.Context) error {
	if err := b.addImage(ctx); err != nil {
		return err
	}
	if err := b.addPackages(ctx); err != nil {
		return err
	}
	if err := b.Report(b.AfterPackages...); err != nil {
		return err
	}
	if err := b.addWorkspace(ctx); err != nil {
		return err
	}
	return b.reportRestored()
}

func (b *build) addImage(ctx context.Context) error {
	if b.env.Image == "" {
		return nil
	}
	if b.layered == nil {
		return fault.New(fault.Invalid, "image_unsupported", "The %s provider cannot use an image. Remove image from the environment.", b.Provider.Name())
	}
	scope := b.Scope
	scope.OnlySecrets = []string{registryUsername, registryPassword}
	a, err := b.grant(ctx, scope)
	if err != nil {
		return err
	}
	recipe := b.recipe(layer.KindImage, a, b.env.Image)
	made, err := b.obtain(ctx, recipe, func(ctx context.Context, name string, j *journal) (int64, error) {
		return b.pull(ctx, a, name, j)
	})
	b.disk.Image = made.ID
	return err
}

func (b *build) addPackages(ctx context.Context) error {
	apt, npm := b.env.Packages.Names("apt"), b.env.Packages.Names("npm")
	if len(apt)+len(npm) == 0 {
		return nil
	}
	a, err := b.packagesAccess(ctx)
	if err != nil {
		return err
	}
	// Packages may start services, but sealing the layer ends them.
	return b.add(ctx, b.recipe(layer.KindPackages, a, apt, npm, b.env.EnvVars, aptScript), a, b.install(a))
}

// addWorkspace adds the clones and the setup script, at the repositories' present commits.
func (b *build) addWorkspace(ctx context.Context) error {
	if len(b.repositories) == 0 && isBlank(b.env.SetupScript) {
		return nil
	}
	a, err := b.buildAccess(ctx)
	if err != nil {
		return err
	}
	heads, err := b.findHeads(ctx, a)
	if err != nil {
		return err
	}
	conditions, err := b.conditions(ctx, a)
	if err != nil {
		return err
	}
	commits := make([]string, len(heads))
	for i, head := range heads {
		commits[i] = head.commit
	}
	setup := b.recipe(layer.KindSetup, a, b.repositories, b.env.SetupScript, b.env.EnvVars, b.env.BuildSecrets, conditions, b.needsNode())
	setup.Commits = strings.Join(commits, " ")
	checkOut := b.checkOut(a, heads)

	if b.layered != nil && !isBlank(b.env.RefreshScript) {
		older, err := b.Layers.Find(ctx, setup)
		if err != nil {
			return err
		}
		if older.Status == layer.Ready && older.Commits != setup.Commits {
			b.restored, b.disk.Layers = older.ID, append(b.disk.Layers, older.ID)
			refresh := b.recipe(layer.KindRefresh, a, b.env.RefreshScript)
			refresh.Commits = setup.Commits
			return b.add(ctx, refresh, a, sequence(checkOut, b.script(a, stageRefresh, b.env.RefreshScript), b.markStart(a)))
		}
	}
	return b.add(ctx, setup, a, sequence(checkOut, b.script(a, stageSetup, b.env.SetupScript), b.markStart(a)))
}

func (b *build) recipe(kind string, a *access, inputs ...any) layer.Recipe {
	return layer.Recipe{
		UserID: b.Scope.UserID, EnvironmentID: b.env.ID, Kind: kind, Provider: b.layered,
		On: sandbox.Disk{Image: b.disk.Image, Layers: slices.Clone(b.disk.Layers)}, Inputs: inputs, Secrets: a.versions,
	}
}

// add puts the layer that work makes on the disk or, failing that, leaves work for the sandbox.
func (b *build) add(ctx context.Context, recipe layer.Recipe, a *access, work step) error {
	if b.layered != nil {
		made, err := b.obtain(ctx, recipe, func(ctx context.Context, name string, j *journal) (int64, error) {
			return b.inBuilder(ctx, name, recipe, a, work, j)
		})
		if err != nil {
			return err
		}
		if made.Status == layer.Ready {
			b.disk.Layers = append(b.disk.Layers, made.ID)
			return nil
		}
	}
	b.inline = append(b.inline, work)
	return nil
}

// obtain finds a layer, or joins its build, or starts that.
func (b *build) obtain(ctx context.Context, recipe layer.Recipe, produce func(context.Context, string, *journal) (int64, error)) (db.Layer, error) {
	fits := func(l db.Layer) bool {
		return l.Status == layer.Uncacheable || l.Status == layer.Ready && l.Commits == recipe.Commits
	}
	if found, err := b.Layers.Find(ctx, recipe); err != nil || fits(found) {
		if found.Status == layer.Ready {
			b.restored = found.ID
		}
		return found, err
	}
	if err := b.reportRestored(); err != nil {
		return db.Layer{}, err
	}
	return b.builds.join(ctx, recipe.Key()+recipe.Commits, b.Report, func(ctx context.Context, j *journal) (db.Layer, error) {
		// A build may have ended since the first look.
		if found, err := b.Layers.Find(ctx, recipe); err != nil || fits(found) {
			return found, err
		}
		return b.Layers.Build(ctx, recipe, func(name string) (int64, error) { return produce(ctx, name, j) })
	})
}

func (b *build) reportRestored() error {
	if b.restored == "" {
		return nil
	}
	payload := eventlog.Payload{"checkpoint_id": b.restored}
	b.restored = ""
	return b.Report(eventlog.NewStage(stageRestore, eventlog.Started, payload), eventlog.NewStage(stageRestore, eventlog.Done, payload))
}

// inBuilder does work in a machine of its own, and seals it. After a failure the
// cache destroys the machine.
func (b *build) inBuilder(ctx context.Context, name string, recipe layer.Recipe, a *access, work step, j *journal) (int64, error) {
	var mounts []sandbox.Mount
	if b.needsNode() {
		node, err := b.Installer.EnsureNode(ctx, j.output(stagePackages))
		if err != nil {
			return 0, fault.New(fault.Dependency, "runtime_install_failed", "%v", err)
		}
		mounts = append(mounts, node)
	}
	if err := b.layered.Create(ctx, name, recipe.On); err != nil {
		return 0, err
	}
	stream, err := b.layered.Start(ctx, name, mounts)
	if err != nil {
		return 0, err
	}
	link, err := guest.Connect(ctx, stream, b.Gateway.Outbound(a.scope))
	if err != nil {
		return 0, err
	}
	defer link.Close()
	if err := work(ctx, link, j); err != nil {
		return 0, err
	}
	if recipe.Kind != layer.KindPackages {
		if err := checkNothingRuns(ctx, link, recipe.Kind, j); err != nil {
			return 0, err
		}
	}
	return b.layered.Seal(ctx, name)
}

// checkNothingRuns returns layer.ErrUncacheable if a script left processes, which
// a layer cannot hold.
func checkNothingRuns(ctx context.Context, link *guest.Link, stage string, j *journal) error {
	output := j.output(stage)
	code, err := link.Run(ctx, guest.Process{Argv: []string{"/bin/sh", "-c", leftoversScript}}, output)
	if err != nil || code == 0 {
		return err
	}
	_, err = io.WriteString(output, "[fountain] The script left processes running, so its result cannot be cached, and it runs again in each "+
		"conversation's own sandbox. Start services in start_script to make launches instant.\n")
	return errors.Join(err, layer.ErrUncacheable)
}

func isBlank(script string) bool { return strings.TrimSpace(script) == "" }
