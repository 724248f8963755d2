package resident

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/coder/websocket"

	"fountain/internal/wsconn"
)

// Command is the first argument of the executable as a resident guest. One of these follows:
//
//	serve                 listens on the machine's socket
//	attach                joins standard input and output to that socket
//	listen HASH           listens on Port, for WebSockets with the secret of that Hash
//	host SOCKET ROOT      listens on a socket of the host, and isolates nothing
const Command = "internal-guest"

const (
	// Port is none that a vendor makes public.
	Port = 47127
	// SecretHeader carries the secret to Port.
	SecretHeader = "X-Fountain-Guest"
	// Taken is the exit status of a guest that found another listening.
	Taken = 3

	// An abstract socket leaves no file for a layer to keep.
	machineSocket = "@fountain-guest"
	bootTimeout   = 30 * time.Second
)

// Hash is what a machine knows of the secret that opens its Port.
func Hash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func init() {
	if len(os.Args) < 3 || os.Args[1] != Command {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte("fountain-guest"), 0) // tells it from what a script left running
	err := errors.New("unknown arguments")
	switch role, args := os.Args[2], os.Args[3:]; {
	case role == "serve":
		err = serveSocket(machineSocket, "")
	case role == "attach":
		err = attach()
	case role == "listen" && len(args) == 1:
		err = servePort(args[0])
	case role == "host" && len(args) == 2:
		err = serveSocket(args[0], args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "fountain:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func open(network, address, root string) (net.Listener, *house, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		fmt.Fprintln(os.Stderr, "fountain:", err)
		os.Exit(Taken)
	}
	h, err := newHouse(root)
	if err == nil {
		h.leave = func() { _ = listener.Close() }
	}
	return listener, h, err
}

func serveSocket(address, root string) error {
	listener, h, err := open("unix", address, root)
	if err != nil {
		return err
	}
	for {
		if conn, err := listener.Accept(); err == nil {
			go h.answer(conn)
		} else { // resources are short for a moment, or it is stopping
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func servePort(hash string) error {
	listener, h, err := open("tcp", fmt.Sprint(":", Port), "")
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: bootTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if Hash(r.Header.Get(SecretHeader)) != hash {
			w.WriteHeader(http.StatusUnauthorized)
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			h.answer(wsconn.New(socket))
		}
	})}
	if err := server.Serve(listener); !errors.Is(err, net.ErrClosed) {
		return err
	}
	select {} // it is stopping
}

func attach() error {
	conn, err := net.Dial("unix", machineSocket)
	for deadline := time.Now().Add(bootTimeout); err != nil && time.Now().Before(deadline); conn, err = net.Dial("unix", machineSocket) {
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	_, err = io.Copy(os.Stdout, conn)
	return err
}
