//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"fountain/internal/runtimes"
)

// The test binary runs three times over: to prepare, as the namespaces' first
// process, and to test. These variables pass between the three.
const (
	stageVariable    = "FOUNTAIN_E2E_STAGE"
	binaryVariable   = "FOUNTAIN_E2E_BINARY"
	nodeVariable     = "FOUNTAIN_E2E_NODE"
	runtimesVariable = "FOUNTAIN_RUNTIME_DIR"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// binary is the build under test, and runtimeDir holds the installed agents.
var binary, runtimeDir = os.Getenv(binaryVariable), os.Getenv(runtimesVariable)

func TestMain(m *testing.M) {
	var status int
	var err error
	switch os.Getenv(stageVariable) {
	case "test":
		status = m.Run()
	case "init":
		status, err = runAsInit()
	default:
		status, err = prepare()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		status = 1
	}
	os.Exit(status)
}

// prepare does all that needs the network, then enters the namespaces.
func prepare() (status int, err error) {
	scratch, err := os.MkdirTemp("", "fountain-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chmod(scratch, 0o755); err != nil { // some tests run as another user
		return 0, err
	}
	built := filepath.Join(scratch, "fountain")
	build := exec.Command("go", "build", "-o", built, "fountain/cmd/fountain")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build: %w\n%s", err, output)
	}
	installed, err := installAgents()
	if err != nil {
		return 0, err
	}

	node, err := exec.LookPath("node")
	if err != nil {
		return 0, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return 0, err
	}

	cmd := again()
	cmd.Env = []string{
		nodeVariable + "=" + node,
		stageVariable + "=init", binaryVariable + "=" + built, runtimesVariable + "=" + installed,
		"PATH=" + systemPath, "HOME=" + scratch, "TMPDIR=" + scratch,
		"FOUNTAIN_ENGINES=" + filepath.Join(cache, "fountain-dev", "engines"),
		"FOUNTAIN_TEST_DATABASE_URL=" + os.Getenv("FOUNTAIN_TEST_DATABASE_URL"),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if attr := cmd.SysProcAttr; os.Geteuid() != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("enter new namespaces: %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// These two are in runtimeDir.
const npmCache, offlineNpmrc = "npm-cache", "offline.npmrc"

func installAgents() (dir string, err error) {
	if dir = runtimeDir; dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "fountain-dev", "runtimes")
	}
	// With what npm downloaded kept beside them, a test can install one again with no network.
	if err := os.Setenv("npm_config_cache", filepath.Join(dir, npmCache)); err != nil {
		return "", err
	}
	installer := runtimes.NewInstaller(dir)
	for _, name := range runtimes.Names() {
		if _, err := installer.Ensure(context.Background(), name, os.Stderr); err != nil {
			return "", fmt.Errorf("install %s: %w", name, err)
		}
	}
	node, err := installer.EnsureNode(context.Background(), os.Stderr)
	if err != nil {
		return "", err
	}
	// The cache files each package under its registry's address.
	registry, err := exec.Command(node.HostDir+"/bin/node", node.HostDir+"/bin/npm", "config", "get", "registry").Output()
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, offlineNpmrc), fmt.Appendf(nil, "offline=true\ncache=%s\nregistry=%s", filepath.Join(dir, npmCache), registry), 0o644)
}

func again() *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

// runAsInit finishes the namespaces, runs the tests, and reaps the guests that killed servers leave.
func runAsInit() (status int, err error) {
	runtime.LockOSThread() // ambient capabilities belong to a thread
	err = errors.Join(
		raiseLoopback(),
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
	)
	if err == nil {
		err = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	}
	if err == nil {
		err = errors.Join(os.Mkdir(smallDisk(), 0o755), unix.Mount("tmpfs", smallDisk(), "tmpfs", 0, "size=400m"), nameNearHosts())
	}
	if err != nil {
		return 0, fmt.Errorf("set up the namespaces: %w", err)
	}
	tests := again()
	tests.Env = append(os.Environ(), stageVariable+"=test")
	if err := tests.Start(); err != nil {
		return 0, err
	}
	for {
		var ended unix.WaitStatus
		pid, err := unix.Wait4(-1, &ended, 0, nil)
		if pid == tests.Process.Pid {
			return ended.ExitStatus(), nil
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
}

// smallDisk is a file system that a test can fill.
func smallDisk() string { return filepath.Join(os.TempDir(), "small") }

// Two names for the suite's loopback, for a server that has no proxy. In a sandbox they are like any others.
const nearHost, otherNearHost = "near.example.net", "other.example.net"

func nameNearHosts() error {
	hosts := filepath.Join(os.TempDir(), "hosts")
	if err := os.WriteFile(hosts, []byte("127.0.0.1 localhost "+nearHost+" "+otherNearHost+"\n"), 0o644); err != nil {
		return err
	}
	return unix.Mount(hosts, "/etc/hosts", "", unix.MS_BIND, "")
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
