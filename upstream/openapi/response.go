package openapi

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	maxErrorBody = 16 << 10
	octetStream  = "application/octet-stream"
)

// nextPage finds the relation "next" in a Link header, where it may be one of several (RFC 8288, section 3.3).
var nextPage = regexp.MustCompile(`(?i);\s*rel\s*=\s*("([^"]* )?)?next\b`)

// response is an HTTP response that has been read.
type response struct {
	status                            int
	contentType, location, retryAfter string
	// links are the Link headers, by which many services say that a list has more pages.
	links []string
	body  []byte
	// readErr is why the body is incomplete. The request has run all the same.
	readErr error
}

func (r *response) statusLine() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
}

// summary is the status, and the headers that a caller can act on.
func (r *response) summary() string {
	text := r.statusLine()
	if r.location != "" {
		text += "\nLocation: " + r.location
	}
	if r.retryAfter != "" {
		text += "\nRetry-After: " + r.retryAfter
	}
	return text
}

// failure describes a response that is no success.
func (r *response) failure() string {
	text := r.summary()
	if r.status/100 == 3 && r.location != "" {
		text += "\nThe redirect was not followed."
	}
	if len(r.body) > 0 && utf8.Valid(r.body) {
		text += "\n\n" + clipWords(string(r.body), maxErrorBody)
	}
	return text
}

// result returns a success as the result of a tool.
func (r *response) result() *wire.Value {
	blocks := []*wire.Value{r.content()}
	if links := strings.Join(r.links, ", "); nextPage.MatchString(links) {
		blocks = append(blocks, wire.TextBlock("This is one page of several.\nLink: "+clipWords(links, maxErrorBody)))
	}
	result := wire.ToolResult(blocks...)
	if isJSON(mediaType(r.contentType)) {
		if value, err := wire.Parse(r.body); err == nil && !value.IsNull() {
			result.Set("structuredContent", value)
		}
	}
	return result
}

// content returns the body as a content block of its kind.
func (r *response) content() *wire.Value {
	media := mediaType(r.contentType)
	kind, _, _ := strings.Cut(media, "/")
	switch {
	case len(r.body) == 0:
		return wire.TextBlock(r.summary())
	case kind == "audio" || kind == "image" && media != "image/svg+xml": // few models take SVG as an image
		return wire.MediaBlock(kind, media, r.body)
	case !utf8.Valid(r.body) || bytes.IndexByte(r.body, 0) >= 0:
		return wire.BlobBlock("response:body", cmp.Or(media, octetStream), r.body)
	}
	return wire.TextBlock(string(r.body))
}

// mediaType returns a Content-Type in lower case without its parameters, or "" if it is not valid.
func mediaType(contentType string) string {
	media, _, _ := mime.ParseMediaType(contentType)
	return media
}

func isJSON(media string) bool {
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
}

// clipWords shortens text to at most limit bytes and an ellipsis. It cuts between words if it
// can, since half of a credential would not be recognized and masked.
func clipWords(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if gap := strings.LastIndexAny(text[:limit], " \n\""); gap > limit/2 {
		limit = gap
	}
	return clip.Marked(text, limit, clip.Ellipsis)
}
