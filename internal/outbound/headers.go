package outbound

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	maxHeaders          = 32
	maxHeaderValueBytes = 8 << 10
)

var (
	headerName = regexp.MustCompile(`^[A-Za-z0-9-]{1,100}$`)
	// framingHeaders say where a request goes and how it is carried, which a tenant may not change.
	framingHeaders = []string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer", "keep-alive", "accept-encoding"}
)

// CheckHeaders says why a tenant's headers cannot be added to a request. It never quotes a value.
func CheckHeaders(headers map[string]string) error {
	if len(headers) > maxHeaders {
		return fmt.Errorf("should have at most %d headers", maxHeaders)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch value := headers[name]; {
		case !headerName.MatchString(name):
			return fmt.Errorf("%.80q is not a header's name: use letters, digits and -", name)
		case slices.Contains(framingHeaders, strings.ToLower(name)):
			return fmt.Errorf("%s cannot be set", name)
		case len(value) > maxHeaderValueBytes || !httpguts.ValidHeaderFieldValue(value):
			return fmt.Errorf("the value of %s must be one line of at most %d bytes", name, maxHeaderValueBytes)
		}
	}
	return nil
}
