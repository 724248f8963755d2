package docker

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"fountain/internal/sandbox/rest"
)

// findEngine returns a client of the engine at host, or else at the first usual socket.
func findEngine(host string) (rest.Client, error) {
	for _, usual := range []string{
		"/var/run/docker.sock", "$HOME/.docker/run/docker.sock", "$HOME/.colima/default/docker.sock",
		"$XDG_RUNTIME_DIR/docker.sock", "$XDG_RUNTIME_DIR/podman/podman.sock", "/run/podman/podman.sock",
	} {
		if _, err := os.Stat(os.ExpandEnv(usual)); err == nil && host == "" {
			host = "unix://" + os.ExpandEnv(usual)
		}
	}
	network, address, _ := strings.Cut(host, "://")
	if host == "" {
		return rest.Client{}, errors.New("no Docker or Podman socket was found: start one, or set DOCKER_HOST")
	} else if network != "unix" && network != "tcp" {
		return rest.Client{}, errors.New("DOCKER_HOST must start with unix:// or tcp://")
	}
	return rest.Client{Name: "Docker", Base: "http://docker", HTTP: &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 16,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}}, nil
}

// follow makes a request that answers with progress, in which it may report a failure.
func (p *Provider) follow(ctx context.Context, path string, archive io.Reader) error {
	response, err := p.api.Send(ctx, http.MethodPost, path, http.Header{"Content-Type": {"application/x-tar"}}, archive)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for progress := json.NewDecoder(response.Body); ; {
		var line struct{ Error string }
		if err := progress.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if line.Error != "" {
			return errors.New(line.Error)
		}
	}
}

// exec runs a command in a container, and returns its standard input and output.
func (p *Provider) exec(ctx context.Context, name string, argv ...string) (io.ReadWriteCloser, error) {
	var made struct{ ID string }
	err := p.api.Call(ctx, http.MethodPost, p.container(name)+"/exec", rest.Object{"AttachStdin": true, "AttachStdout": true, "AttachStderr": true, "Cmd": argv}, &made)
	if err != nil {
		return nil, err
	}
	upgrade := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"tcp"}, "Content-Type": {"application/json"}}
	response, err := p.api.Send(ctx, http.MethodPost, "/exec/"+made.ID+"/start", upgrade, strings.NewReader("{}"))
	if err != nil {
		return nil, err
	}
	conn, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		return nil, errors.Join(errors.New("the engine did not upgrade the connection"), response.Body.Close())
	}
	return &execStream{ReadWriteCloser: conn}, nil
}

// execStream reads standard output from the engine's frames. Anything on standard error ends it.
type execStream struct {
	io.ReadWriteCloser
	left int // of the present frame
}

func (s *execStream) Read(p []byte) (int, error) {
	for s.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(s.ReadWriteCloser, header[:]); err != nil {
			return 0, err
		}
		const stdout = 1
		if s.left = int(binary.BigEndian.Uint32(header[4:])); header[0] != stdout {
			text, _ := io.ReadAll(io.LimitReader(s.ReadWriteCloser, int64(min(s.left, 500))))
			return 0, fmt.Errorf("the container says %q", bytes.TrimSpace(text))
		}
	}
	n, err := s.ReadWriteCloser.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}
