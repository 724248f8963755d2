package api

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/export"
	"fountain/internal/store"
)

func (a *API) accountRoutes() {
	const exports = "/api/account/exports"

	register(a, route{pattern: "POST " + exports, id: "requestExport", summary: "Begin an export of the account's data", access: fullKey, status: http.StatusAccepted},
		func(ctx context.Context, who caller, _ *none) (*data[client.Export], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Export, error) { return a.Exports.Request(ctx, tx, who.UserID) }))
		})

	register(a, route{pattern: "GET " + exports, id: "listExports", summary: "List the account's export, if it has one", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.Export], error) {
			return enveloped(export.List(ctx, a.Store.Read(), who.UserID))
		})

	register(a, route{pattern: "GET " + exports + "/{id}", id: "getExport", summary: "Read an export's status", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*data[client.Export], error) {
			return enveloped(export.Get(ctx, a.Store.Read(), who.UserID, in.ID))
		})

	register(a, route{pattern: "GET " + exports + "/{id}/download", id: "downloadExport", summary: "Download an export, as gzipped JSON", access: fullKey, produces: "application/json"},
		a.downloadExport)
	a.OpenAPI().Paths[exports+"/{id}/download"].Get.Responses["200"].Content["application/json"].Schema = &huma.Schema{Type: huma.TypeObject}

	register(a, route{pattern: "DELETE /api/account", id: "deleteAccount", summary: "Delete the account and all that it has, for good", access: fullKey},
		func(ctx context.Context, who caller, in *body[*client.AccountDeletion]) (*body[client.AccountDeleted], error) {
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.AccountDeleted, error) {
				return a.Admin.DeleteOwn(ctx, tx, who.UserID, orEmpty(in.Body).Confirm)
			}))
		})
}

func (a *API) downloadExport(ctx context.Context, who caller, in *byID) (*huma.StreamResponse, error) {
	var copyTo func(io.Writer) error
	file, err := write(ctx, a, who.UserID, func(tx *store.Tx) (file client.Export, err error) {
		file, copyTo, err = a.Exports.Download(ctx, tx, who.UserID, in.ID)
		return file, err
	})
	if err != nil {
		return nil, err
	}
	return streamed(func(w http.ResponseWriter, _ *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "application/json")
		header.Set("Content-Encoding", "gzip")
		header.Set("Content-Length", strconv.FormatInt(*file.ByteSize, 10))
		header.Set("Content-Disposition", `attachment; filename="fountain-export-`+file.InsertedAt.Format(time.DateOnly)+`.json"`)
		header.Set("Cache-Control", "no-store")
		if err := copyTo(w); err != nil {
			a.Log.Warn("a download was cut short", "export_id", file.ID, "error", err)
			panic(http.ErrAbortHandler)
		}
	})
}
