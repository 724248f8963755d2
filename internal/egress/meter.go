package egress

import (
	"bytes"
	"io"

	"github.com/tidwall/gjson"
)

// maxMeteredLine bounds what is kept of one event or one whole answer. The
// tokens of a longer one are counted when its turn ends.
const maxMeteredLine = 4 << 20

// meteredBody reports a model's answer's tokens as they pass.
type meteredBody struct {
	io.ReadCloser
	charge func(tokens int64) error
	// streams is set for server-sent events. Any other answer is one JSON value.
	streams bool

	line          []byte
	input, output int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	before := b.input + b.output
	for rest, ended := p[:n], true; ended; {
		part := rest
		if ended = false; b.streams {
			part, rest, ended = bytes.Cut(rest, []byte("\n"))
		}
		if len(b.line) < maxMeteredLine {
			b.line = append(b.line, part...)
		}
		if ended || err != nil {
			b.count(bytes.TrimPrefix(b.line, []byte("data:")))
			b.line = b.line[:0]
		}
	}
	if more := b.input + b.output - before; more > 0 {
		_ = b.charge(more) // what is not charged now is at the turn's end
	}
	return n, err
}

// count reads any vendor's usage, whose figures are totals so far. Cached input is left out.
func (b *meteredBody) count(event []byte) {
	if !bytes.Contains(event, []byte(`"usage`)) {
		return
	}
	for _, usage := range gjson.GetManyBytes(event, "usage", "message.usage", "response.usage", "usageMetadata") {
		sum := func(paths ...string) (total int64) {
			const largest = 1e9
			for _, path := range paths {
				total += min(max(0, usage.Get(path).Int()), largest)
			}
			return total
		}
		cached := sum("input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens", "cachedContentTokenCount")
		b.input = max(b.input, sum("input_tokens", "prompt_tokens", "promptTokenCount")-cached)
		b.output = max(b.output, sum("output_tokens", "completion_tokens", "candidatesTokenCount", "thoughtsTokenCount"))
	}
}
