package conversation_test

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func (w *world) vaultWith(value string) object {
	vault := w.Owner.Make("vaults")
	w.Owner.Post("/api/vaults/"+vault+"/secrets", object{"key": "S", "value": value}).Is(201)
	return object{"vault_id": vault}
}

func shell(talk *servertest.Talk, line string) servertest.Response {
	return talk.Post("/api/sandboxes/"+sandboxOf(talk)+"/exec", client.Command{Command: line}).Is(200)
}

func TestAnArchiveStaysWholeWhenANameHoldsASecret(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle(w.vaultWith("production"))
		shell(talk, "mkdir d; cd d; echo env=$S > production.yml; ln -s production.yml to; echo last > z")
		archive, err := talk.Archive(t.Context(), sandboxOf(talk), "d", false)
		equal(t, err, nil)
		defer archive.Close()
		found := ""
		for entries := tar.NewReader(archive); ; {
			header, err := entries.Next()
			if err == io.EOF {
				break
			}
			equal(t, err, nil)
			content, _ := io.ReadAll(entries)
			found += fmt.Sprintf("%s:%s%s", header.Name, header.Linkname, content)
		}
		equal(t, found, "**********.yml:env=**********\nto:**********.ymlz:last\n")
		talk.Get("/api/sandboxes/"+sandboxOf(talk)+"/archive?path=missing").IsError(404, "path_not_found")
	})
}

func TestMistakenCommandsAndUploadsChangeNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		at := "/api/sandboxes/" + sandboxOf(talk)
		talk.Post(at+"/exec", client.Command{Command: "true", Cwd: "typo"}).IsError(404, "path_not_found")
		talk.Post(at+"/exec", client.Command{Command: strings.Repeat("x", 200<<10)}).IsError(422, "validation_failed")
		talk.Call("PUT", at+"/file?path=typo/", "text").IsError(422, "path_unusable")
		shell(talk, "mkdir typo && touch typo/here").Has("data.exit_code", "0")
		talk.Post(at+"/exec", client.Command{Command: "ls", Cwd: "typo"}).Has("data.stdout", "here\n")
	})
}

func TestAPreviewsSocketEndsWithItsKey(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		// The test provider's sandboxes share this process's loopback.
		app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if socket, err := websocket.Accept(w, r, nil); err == nil {
				_, _, _ = socket.Read(t.Context())
				_ = socket.CloseNow()
			}
		}))
		defer app.Close()
		address, _ := url.Parse(app.URL)
		talk, key := w.idle(), w.Owner.Post("/api/auth/api-keys", object{"name": "viewer"}).Is(201)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		socket, _, err := websocket.Dial(ctx, w.URL, &websocket.DialOptions{ //nolint:bodyclose // the socket is the body
			Host: address.Port() + "-" + sandboxOf(talk) + ".localhost", HTTPHeader: http.Header{"Authorization": {"Bearer " + key.String("key")}},
		})
		equal(t, err, nil)
		defer func() { _ = socket.CloseNow() }()
		w.Owner.Call("DELETE", "/api/auth/api-keys/"+key.String("id"), nil).Is(204)
		_, _, err = socket.Read(ctx)
		equal(t, err != nil, true)
		equal(t, ctx.Err(), nil)
	})
}
