package runtimes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"fountain/internal/sandbox"
)

const (
	// NodeMajor is the oldest Node that the agents run on.
	NodeMajor   = 22
	nodeRelease = "v22.12.0"
	nodeDir     = mountRoot + "/node"
	nodeBinary  = nodeDir + "/bin/node"
	npmPackage  = "lib/node_modules/npm"
)

// Path is PATH for an agent. Our Node comes last, so one that the environment provides wins.
const Path = sandbox.Path + ":" + nodeDir + "/bin"

// EnsureNode provides Node and npm: a copy of the host's if that is new enough, else
// conda-forge's if micromamba is on PATH, else the Node project's own build.
func (in *Installer) EnsureNode(ctx context.Context, progress io.Writer) (sandbox.Mount, error) {
	dir, err := in.once(ctx, fmt.Sprintf("node-%d", NodeMajor), "Node", progress, func(staging string) error {
		if in.native == nil && copyHostNode(ctx, staging) == nil {
			return nil
		}
		if err := os.RemoveAll(staging); err != nil {
			return err
		}
		if micromamba, err := exec.LookPath("micromamba"); err == nil && in.native == nil {
			return run(exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--always-copy", "--prefix", staging,
				"--relocate-prefix", nodeDir, "--override-channels", "--channel", "conda-forge", fmt.Sprintf("nodejs=%d", NodeMajor)))
		}
		return in.downloadNode(ctx, "https://nodejs.org/dist/"+nodeRelease, staging)
	})
	if err != nil {
		return sandbox.Mount{}, fmt.Errorf("install Node (putting Node %d or newer on PATH avoids this): %w", NodeMajor, err)
	}
	return sandbox.Mount{HostDir: dir, Path: nodeDir}, nil
}

// copyHostNode copies the host's Node, which may live in a home directory that no sandbox
// may see. It fails if that Node is too old, or stops working once moved.
func copyHostNode(ctx context.Context, dir string) error {
	check := fmt.Sprintf(`if (parseInt(process.versions.node) < %d) process.exit(1); console.log(process.execPath)`, NodeMajor)
	output, err := exec.CommandContext(ctx, "node", "-e", check).Output()
	if err != nil {
		return err
	}
	hostBinary := strings.TrimSpace(string(output))
	binary, err := os.ReadFile(hostBinary)
	if err != nil {
		return err
	}
	bin := filepath.Join(dir, "bin")
	err = errors.Join(
		os.MkdirAll(bin, 0o755),
		os.WriteFile(filepath.Join(bin, "node"), binary, 0o755),
		os.CopyFS(filepath.Join(dir, npmPackage), os.DirFS(filepath.Join(hostBinary, "../..", npmPackage))),
		os.Symlink("../"+npmPackage+"/bin/npm-cli.js", filepath.Join(bin, "npm")),
		os.Symlink("../"+npmPackage+"/bin/npx-cli.js", filepath.Join(bin, "npx")),
	)
	if err != nil {
		return err
	}
	return run(npmCommand(ctx, dir, "--version"))
}

// downloadNode unpacks the build that a release directory lists for this processor, if its checksum matches.
func (in *Installer) downloadNode(ctx context.Context, releaseURL, dir string) error {
	archiveName := in.nodeArchiveName()
	sums, err := download(ctx, releaseURL+"/SHASUMS256.txt")
	if err != nil {
		return err
	}
	archive, err := download(ctx, releaseURL+"/"+archiveName)
	if err != nil {
		return err
	}
	if !strings.Contains(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(archive)), archiveName)) {
		return fmt.Errorf("%s does not match its published checksum", archiveName)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	tar := exec.CommandContext(ctx, "tar", "-xzf", "-", "--strip-components=1", "--no-same-owner", "-C", dir)
	tar.Stdin = strings.NewReader(archive)
	return run(tar)
}

func (in *Installer) nodeArchiveName() string {
	return fmt.Sprintf("node-%s-%s-%s.tar.gz", nodeRelease, in.os, in.nodeArch())
}

func download(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", url, response.Status)
	}
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	return body.String(), err
}

// npmCommand runs npm on the host, with the operator's registry and proxy settings.
func npmCommand(ctx context.Context, node string, args ...string) *exec.Cmd {
	cli := filepath.Join(node, npmPackage, "bin/npm-cli.js")
	return exec.CommandContext(ctx, filepath.Join(node, "bin/node"), append([]string{cli}, args...)...)
}
