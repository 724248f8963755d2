//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"fountain/internal/guest"
)

// agentProcesses finds the processes of a conversation, or with "" of any. The
// suite has a PID namespace of its own, so they are all its servers'.
func agentProcesses(conversationID string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if environ, _ := os.ReadFile(file); bytes.Contains(environ, []byte("FOUNTAIN_CONVERSATION_ID="+conversationID)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent) // 0 if it has gone
	return parent
}

// killAgent kills the first of a conversation's processes, which is its adapter.
func killAgent(conversationID string) bool {
	pids := agentProcesses(conversationID)
	first := 0
	for _, pid := range pids {
		if first == 0 || pid < first {
			first = pid
		}
	}
	return first != 0 && syscall.Kill(first, syscall.SIGKILL) == nil
}

// killGuest kills the ancestor of a conversation's processes that a server, this one or a dead one, started.
func killGuest(conversationID string, server int) bool {
	for _, pid := range agentProcesses(conversationID) {
		for parent := parentOf(pid); parent != 0; pid, parent = parent, parentOf(parent) {
			if parent == server || parent == 1 {
				return syscall.Kill(pid, syscall.SIGKILL) == nil
			}
		}
	}
	return false
}

func (s *server) machineDirs() []string {
	dirs, _ := filepath.Glob(filepath.Join(s.DataDir(), "sandboxes", "machines", "*"))
	return dirs
}

// cutLink takes a guest's link from the server for a moment, since the newest link replaces the last.
func (s *server) cutLink(conversationID string) bool {
	found, err := s.Admin.Conversation(s.t.Context(), conversationID)
	if err != nil {
		return false
	}
	dir, err := os.Open(filepath.Join(s.DataDir(), "sandboxes", "machines", found.Sandbox.SpriteName))
	if err != nil {
		return false
	}
	defer dir.Close()
	conn, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd())) // the real path is too long for an address
	if err != nil {
		return false
	}
	link, err := guest.Connect(s.t.Context(), conn, nil)
	if err == nil {
		link.Close()
	}
	return err == nil
}

// killGuestsOf ends the sandboxes that a test's server leaves running. Each guest holds a file of its machine open.
func killGuestsOf(dataDir string) {
	files, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, filepath.Join(dataDir, "sandboxes", "machines")) {
			var pid int
			_, _ = fmt.Sscanf(file, "/proc/%d/", &pid)
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may hold several
		}
	}
}
