package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"fountain/internal/sandbox/local/inside"
)

// mode is how a sandbox's users map to the host's.
type mode string

const (
	// modeRoot maps them to a range that no user of the host has.
	modeRoot mode = "root"
	// modeSubordinate maps root to the server's user, and the rest to the range
	// that /etc/subuid grants it.
	modeSubordinate mode = "subordinate ids"
	// modeOneID maps root to the server's user. There are no others.
	modeOneID mode = "one id"
)

const (
	idCount = 65536
	// rootRange lies above the ranges of useradd and systemd-nspawn.
	rootRange = 0x70F00000
)

type identity struct {
	mode mode
	// The first host ids of the range.
	uid, gid int
	// mapHost says that the host's system directories can be shown as the
	// sandbox's own. Otherwise only a copy of their directories is.
	mapHost bool
}

// identities lists the modes worth trying, the best first.
func identities() []identity {
	var candidates []identity
	if _, mapped := outerID(rootRange + idCount - 1); mapped && os.Geteuid() == 0 {
		candidates = append(candidates, identity{mode: modeRoot, uid: rootRange, gid: rootRange})
	}
	if outer, _ := outerID(os.Geteuid()); outer == 0 {
		return candidates // the other modes would make a sandbox's root the host's
	}
	if uid, gid := subordinateRange("/etc/subuid"), subordinateRange("/etc/subgid"); uid > 0 && gid > 0 {
		candidates = append(candidates, identity{mode: modeSubordinate, uid: uid, gid: gid})
	}
	return append(candidates, identity{mode: modeOneID})
}

// outerID is what a user id means outside the server's own user namespace.
func outerID(id int) (outer int, mapped bool) {
	ranges, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return id, true // the kernel has no user namespaces, as the probe will find
	}
	for line := range strings.Lines(string(ranges)) {
		var first, outerFirst, count int
		if _, err := fmt.Sscan(line, &first, &outerFirst, &count); err == nil && id >= first && id < first+count {
			return outerFirst + id - first, true
		}
	}
	return 0, false
}

// subordinateRange is the first id that the file grants this user, or 0.
func subordinateRange(path string) int {
	table, _ := os.ReadFile(path) // no file, no range
	uid := strconv.Itoa(os.Geteuid())
	name := uid
	if account, err := user.LookupId(uid); err == nil {
		name = account.Username
	}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 3 && (fields[0] == name || fields[0] == uid) {
			first, _ := strconv.Atoi(fields[1])
			if count, _ := strconv.Atoi(fields[2]); count >= idCount-1 {
				return first
			}
		}
	}
	return 0
}

// writeSubordinateMaps runs the set-id helpers that alone may grant the ranges.
func (id identity) writeSubordinateMaps(ctx context.Context, pid int) error {
	errs := make(chan error)
	write := func(helper string, own, first int) {
		arguments := strings.Fields(fmt.Sprint(pid, 0, own, 1, 1, first, idCount-1))
		output, err := exec.CommandContext(ctx, helper, arguments...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%s: %w: %s", helper, err, output)
		}
		errs <- err
	}
	go write("newuidmap", os.Geteuid(), id.uid)
	go write("newgidmap", os.Getegid(), id.gid)
	return errors.Join(<-errs, <-errs)
}

// own gives a file that the server made to the sandbox's root.
func (id identity) own(path string) error {
	if id.mode != modeRoot {
		return nil
	}
	return os.Lchown(path, id.uid, id.gid)
}

// chooseIdentity takes the first mode in which a sandbox really works.
func (p *Provider) chooseIdentity(candidates []identity) error {
	ctx, cancel := context.WithTimeout(context.Background(), bootTimeout)
	defer cancel()
	err := errors.New("the server is root in a user namespace that has no other ids to give a sandbox")
	for _, p.ids = range candidates {
		if p.guest, err = p.share("guests", guestKey(p.ids), p.buildGuest); err != nil {
			return fmt.Errorf("copy the executable for sandboxes: %w", err)
		}
		if err = p.probe(ctx); err == nil {
			p.sweep("guests")
			return nil
		}
		p.logger.Debug("a sandbox mode does not work here", "mode", p.ids.mode, "error", err)
	}
	return explain(err, os.DirFS("/"), os.Geteuid())
}

// probe enters the namespaces and makes the mounts that a sandbox would.
func (p *Provider) probe(ctx context.Context) (err error) {
	name := ".probe-" + rand.Text()
	writer := layerWriter{p.path("staging", name), p.ids}
	defer func() { err = errors.Join(err, removeProbe(writer.root)) }()
	if err := errors.Join(writer.dir("upper", 0o755), writer.dir("work", 0o755)); err != nil {
		return err
	}
	helper, err := p.launch(ctx, inside.RoleProbe, nil)
	if err != nil {
		return err
	}
	defer helper.end()
	staging := "../staging/" + name
	trees := []inside.Tree{{Path: "/", Lower: []string{"empty"}, Upper: staging + "/upper", Work: staging + "/work", Volatile: true}}
	if p.ids.mode == modeRoot {
		files, err := helper.mountAsRoot(trees)
		if err != nil {
			return err
		}
		inside.CloseAll(files)
		trees = nil
		for _, dir := range p.systemDirs {
			trees = append(trees, inside.Tree{Path: dir, Host: dir, MapHost: true, Lower: []string{"empty"}})
		}
		// Old kernels and some file systems cannot map ids.
		files, err = helper.mountAsRoot(trees)
		inside.CloseAll(files)
		p.ids.mapHost, trees = err == nil, nil
	}
	_, err = helper.order(ctx, inside.Order{Trees: trees})
	return err
}

// removeProbe first opens the directories that the kernel makes with no rights.
func removeProbe(dir string) error {
	for _, name := range []string{"work/work", "work/work/incompat", "work/work/incompat/volatile"} {
		_ = os.Chmod(filepath.Join(dir, name), 0o700) // absent if the mount failed
	}
	return os.RemoveAll(dir)
}
