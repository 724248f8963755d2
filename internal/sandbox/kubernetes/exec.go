package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"

	"github.com/coder/websocket"

	"fountain/internal/wsconn"
)

// The channels of an exec. Each message starts with one.
const (
	stdin = iota
	stdout
	stderr
	status
)

// execStream is a command's standard input and output. Reading ends with io.EOF only if it succeeded.
type execStream struct {
	socket    *websocket.Conn
	life      context.Context
	end       context.CancelFunc
	unread    []byte
	complaint []byte
}

func (p *Provider) exec(ctx context.Context, name string, argv ...string) (*execStream, error) {
	query := url.Values{"container": {"sandbox"}, "command": argv, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"}}
	socket, err := p.api.Socket(ctx, p.pod(name)+"/exec?"+query.Encode(), "v4.channel.k8s.io")
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(4 << 20)
	s := &execStream{socket: socket}
	s.life, s.end = context.WithCancel(context.Background())
	go wsconn.Watch(s.life, socket)
	return s, nil
}

func (s *execStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		_, message, err := s.socket.Read(s.life)
		switch {
		case err != nil:
			return 0, fmt.Errorf("exec in the pod was cut: %s", err.Error()) // never io.EOF
		case len(message) < 2:
		case message[0] == stdout:
			s.unread = message[1:]
		case message[0] == stderr:
			s.complaint = message[1:]
		case message[0] == status:
			var result struct{ Status, Message string }
			if json.Unmarshal(message[1:], &result) == nil && result.Status == "Success" {
				return 0, io.EOF
			}
			return 0, fmt.Errorf("exec in the pod: %.500s %.500q", result.Message, s.complaint)
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *execStream) Write(p []byte) (int, error) {
	if err := s.socket.Write(s.life, websocket.MessageBinary, append([]byte{stdin}, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *execStream) Close() error {
	defer s.end()
	return s.socket.CloseNow()
}

// installScript asks for the guest with a line if the disk lacks this version, and lets the pod start it.
const installScript = `set -e; link=$1 guest=/.fountain/guest-$2
[ ! -e $link ] || exit 0
if [ ! -x $guest ]; then
  for old in /.fountain/guest-*; do case $old in $guest*) ;; *) rm -f $old ;; esac; done
  echo
  head -c $3 >$guest.$$
  [ $(wc -c <$guest.$$) = $3 ]
  chmod 755 $guest.$$; mv $guest.$$ $guest
fi
ln -s $guest $link || [ -e $link ]`

func (p *Provider) installGuest(ctx context.Context, name string) error {
	guest, err := p.config.Guest()
	if err != nil {
		return err
	}
	file, err := os.Open(guest.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	shell, err := p.exec(ctx, name, "/bin/sh", "-c", installScript, "sh", guestLink, guest.Key, strconv.FormatInt(info.Size(), 10))
	if err != nil {
		return err
	}
	defer shell.Close()
	defer context.AfterFunc(ctx, shell.end)()
	if _, err = shell.Read(make([]byte, 1)); err == nil {
		if _, err = io.Copy(shell, file); err == nil {
			_, err = io.Copy(io.Discard, shell)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
