package local

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"fountain/internal/sandbox/local/inside"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is a cgroup beneath which each sandbox gets its own.
type hierarchy struct {
	dir string
	// controller is empty for version 2, where one hierarchy has them all.
	controller string
}

// hierarchies is empty where the server may not make cgroups. The guest then
// enforces the limits itself.
type hierarchies []hierarchy

// findHierarchies looks only at the server's own cgroups, so that sandboxes stay
// within whatever limits the server has.
func findHierarchies(dir string, limits inside.Limits) hierarchies {
	table, _ := os.ReadFile("/proc/self/cgroup") // absent without cgroups
	var version1, version2 hierarchies
	for line := range strings.Lines(string(table)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && fields[1] == "" {
			// Version 2 allows no processes in a cgroup whose children have
			// limits, so systemd's DelegateSubgroup=server puts us in a leaf.
			version2 = hierarchies{{dir: strings.TrimSuffix(filepath.Join(cgroupRoot, fields[2]), "/server")}}
		}
		for _, controller := range []string{"memory", "pids", "cpu"} {
			if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
				version1 = append(version1, hierarchy{filepath.Join(cgroupRoot, controller, fields[2]), controller})
			}
		}
	}
	found := version1
	if len(version1) != 3 {
		found = version2
		if len(found) == 0 || writeSetting(found[0].dir, "cgroup.subtree_control", "+memory +pids +cpu") != nil {
			return nil
		}
	}
	trial := filepath.Join(dir, "staging", ".cgroups-"+rand.Text())
	if os.Mkdir(trial, 0o700) != nil {
		return nil
	}
	files, err := found.create(trial, limits)
	inside.CloseAll(files)
	if errors.Join(err, removeCgroups(context.Background(), trial), os.Remove(trial)) != nil {
		return nil
	}
	return found
}

// create makes a machine's cgroups, and returns the files by which a process
// joins them. They are recorded first, as the next server may live elsewhere.
func (all hierarchies) create(machineDir string, limits inside.Limits) (files []*os.File, err error) {
	if len(all) == 0 {
		return nil, nil
	}
	name := fmt.Sprintf("fountain-%.4x-%s", sha256.Sum256([]byte(machineDir)), filepath.Base(machineDir))
	var dirs []string
	for _, h := range all {
		dirs = append(dirs, filepath.Join(h.dir, name))
	}
	if err := os.Symlink(strings.Join(dirs, "\n"), filepath.Join(machineDir, "cgroups")); err != nil {
		return nil, err
	}
	for i, h := range all {
		if err := os.Mkdir(dirs[i], 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return files, err
		}
		join, err := h.configure(dirs[i], limits)
		if err != nil {
			return files, err
		}
		file, err := os.OpenFile(filepath.Join(dirs[i], join), os.O_WRONLY, 0)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

// configure sets the limits, and names the file for joining.
func (h hierarchy) configure(dir string, limits inside.Limits) (join string, err error) {
	const period = 100_000
	memory, processes := strconv.FormatInt(limits.Memory, 10), strconv.Itoa(limits.Processes)
	quota := strconv.Itoa(max(1000, int(limits.CPUs*period)))
	switch h.controller {
	case "memory":
		err = writeSetting(dir, "memory.limit_in_bytes", memory)
		_ = writeSetting(dir, "memory.memsw.limit_in_bytes", memory) // absent without swap accounting
	case "pids":
		err = writeSetting(dir, "pids.max", processes)
	case "cpu":
		if err = writeSetting(dir, "cpu.cfs_quota_us", quota); errors.Is(err, unix.EINVAL) {
			err = nil // the server's own quota is lower
		}
	default:
		_ = writeSetting(dir, "memory.swap.max", "0") // absent without swap accounting
		return "cgroup.procs", errors.Join(writeSetting(dir, "memory.max", memory), writeSetting(dir, "pids.max", processes),
			writeSetting(dir, "cpu.max", fmt.Sprint(quota, " ", period)))
	}
	// Moving one thread avoids a kernel-wide lock that takes milliseconds.
	return "tasks", err
}

func writeSetting(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// removeCgroups waits for the last processes to leave, which takes a moment when
// the guest died by itself.
func removeCgroups(ctx context.Context, machineDir string) error {
	record := filepath.Join(machineDir, "cgroups")
	dirs, err := os.Readlink(record)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	for dir := range strings.SplitSeq(dirs, "\n") {
		for err = unix.Rmdir(dir); errors.Is(err, unix.EBUSY) && ctx.Err() == nil; err = unix.Rmdir(dir) {
			time.Sleep(2 * time.Millisecond)
		}
		if _, statErr := os.Stat(dir); err != nil && !errors.Is(statErr, fs.ErrNotExist) {
			return fmt.Errorf("remove the cgroup %s: %w", dir, err)
		}
	}
	return os.Remove(record)
}
