// Package web holds the build of the browser app, which `make generate` renews.
package web

import "embed"

// Build has dist/index.html, and under dist/assets files whose names change with their content.
//
//go:embed dist
var Build embed.FS
