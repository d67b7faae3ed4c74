// Package guard holds what the operator can put around one server: a check of
// arguments, the masking of text in what it sends, and a cache of results.
package guard

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Mask stands for text that has been taken out.
const Mask = "[redacted]"

// Redactor takes text out of what a server sends.
type Redactor struct {
	patterns  []*regexp.Regexp
	secrets   *strings.Replacer // nil if there are none
	spellings []string
	tokens    tokenSet
}

// NewRedactor returns the Redactor for a server's patterns and credentials.
func NewRedactor(server *config.Server) *Redactor {
	tokens := server.Tokens()
	r := &Redactor{
		patterns:  server.Redact,
		spellings: spellingsOf(slices.Concat(server.Secrets, tokens)),
		tokens:    newTokenSet(tokens),
	}
	var pairs []string
	for _, spelling := range r.spellings {
		pairs = append(pairs, spelling, Mask)
	}
	if len(pairs) > 0 {
		r.secrets = strings.NewReplacer(pairs...)
	}
	return r
}

// optionalEscapes are those that the JSON encoders of PHP, Go and .NET add.
var optionalEscapes = []*strings.Replacer{
	strings.NewReplacer("/", `\/`),
	strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`),
	strings.NewReplacer("&", `\u0026`, "<", `\u003C`, ">", `\u003E`, "+", `\u002B`, "'", `\u0027`),
}

// spellingsOf returns the forms that secrets take in a text, which often quotes a URL or JSON.
// The longest come first, so that a whole is masked before its parts.
func spellingsOf(secrets []string) (spellings []string) {
	for _, secret := range secrets {
		quoted := wire.String(secret).String()
		quoted = quoted[1 : len(quoted)-1]
		spellings = append(spellings, secret, url.QueryEscape(secret), quoted)
		for _, escapes := range optionalEscapes {
			spellings = append(spellings, escapes.Replace(quoted))
		}
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(spellings)
}

// Text masks the server's credentials, and what its patterns match.
func (r *Redactor) Text(text string) string {
	return r.maskPatterns(r.MaskSecrets(text))
}

// minCutSecret is the shortest part of a credential that is masked beside a cut.
const minCutSecret = 4

// MaskSecrets masks the server's credentials, and what is left of one where a long line has been cut.
func (r *Redactor) MaskSecrets(text string) string {
	if r.secrets == nil {
		return text
	}
	text = r.secrets.Replace(text)
	cut := strings.LastIndex(text, clip.Ellipsis)
	if cut < 0 {
		return text
	}
	before, after := text[:cut], text[cut+len(clip.Ellipsis):]
	return r.maskBeforeCut(before) + clip.Ellipsis + r.maskAfterCut(after)
}

func (r *Redactor) maskBeforeCut(text string) string {
	for _, spelling := range r.spellings {
		for n := min(len(spelling), len(text)); n >= minCutSecret; n-- {
			if rest, found := strings.CutSuffix(text, spelling[:n]); found {
				return rest + Mask
			}
		}
	}
	return text
}

func (r *Redactor) maskAfterCut(text string) string {
	for _, spelling := range r.spellings {
		for n := min(len(spelling), len(text)); n >= minCutSecret; n-- {
			if rest, found := strings.CutPrefix(text, spelling[len(spelling)-n:]); found {
				return Mask + rest
			}
		}
	}
	return text
}

func (r *Redactor) maskPatterns(text string) string {
	for _, pattern := range r.patterns {
		text = pattern.ReplaceAllLiteralString(text, Mask)
	}
	return text
}

// Error redacts a JSON-RPC error.
func (r *Redactor) Error(failure *wire.Value) {
	if failure != nil && (r.secrets != nil || len(r.patterns) > 0) {
		redact(failure, r.Text)
		r.MaskTokens(failure)
	}
}

// Notice redacts the params of a notification. A log line is as likely to quote a credential as an error is.
func (r *Redactor) Notice(params *wire.Value) { r.Error(params) }

// Result redacts a result. Where it reports a failure, all that may be a credential is masked. Elsewhere only
// tokens are, since an agent may write that data back to a file.
func (r *Redactor) Result(result *wire.Value) {
	if r.secrets != nil {
		r.maskFailure(result)
		r.maskFailure(result.Get("task"))
		for task := range result.Get("tasks").All() {
			r.maskFailure(task)
		}
		r.MaskTokens(result)
	}
	if len(r.patterns) > 0 {
		redact(result, r.maskPatterns)
	}
}

// maskFailure takes a tool's result or a task's state, which may hold a result.
func (r *Redactor) maskFailure(report *wire.Value) {
	if report.Get("isError").IsTrue() || report.Get("result").Get("isError").IsTrue() {
		redact(report, r.MaskSecrets)
	} else if report.Get("taskId") != nil {
		report.Get("statusMessage").MapText(r.MaskSecrets)
		redact(report.Get("error"), r.MaskSecrets)
	}
}

// MaskTokens masks the server's tokens in a result, a question or a definition.
func (r *Redactor) MaskTokens(body *wire.Value) {
	if r.tokens.mayBeIn(body) {
		walk{change: r.tokens.mask, changeBinary: r.tokens.maskBinary, keep: isOpaque}.within(body, 0)
	}
}

// redact changes every string but the protocol's own fields and binary data.
func redact(body *wire.Value, change func(string) string) {
	walk{change: change, keep: isProtocolField}.within(body, 0)
}

func isProtocolField(key string) bool {
	switch key {
	case "type", "mimeType", "role", "size", "code", "level", "status",
		"resultType", "requestState", "inputRequests", "annotations",
		"taskId", "createdAt", "lastUpdatedAt", "ttl", "ttlMs", "pollInterval", "pollIntervalMs",
		"cacheScope", "progress", "progressToken", "total":
		return true
	}
	return false
}

// isOpaque reports whether a field must go back to the server as it came.
// A token is too long to be one of the protocol's words, so the other fields need no care.
func isOpaque(key string) bool { return key == "requestState" || key == "nextCursor" }

// protocolDepth is how deep the protocol's own structure goes: task, result, message, block, resource.
const protocolDepth = 6

// walk changes the strings of a message, but those of the fields that it keeps.
type walk struct {
	change func(string) string
	// changeBinary takes base64. If it is nil, that is kept.
	changeBinary func(string) string
	keep         func(key string) bool
}

func (w walk) within(body *wire.Value, depth int) {
	if depth > protocolDepth || body.Empty() {
		body.MapText(w.change)
		return
	}
	media := body.Get("type").Is("image") || body.Get("type").Is("audio")
	for member := range body.All() {
		key := "content" // an array's items are walked like the array
		if body.IsObject() {
			key = member.Key()
		}
		binary := key == "blob" || key == "data" && media
		switch {
		case holdsMore(key):
			w.within(member, depth+1)
		case binary && w.changeBinary != nil:
			member.MapText(w.changeBinary)
		case !binary && !w.keep(key):
			member.MapText(w.change)
		}
	}
}

func holdsMore(key string) bool {
	switch key {
	case "content", "contents", "messages", "resource", "result", "error", "task", "completion":
		return true
	}
	return false
}

// Err redacts an error that may quote the server.
func (r *Redactor) Err(err error) error {
	if err == nil || r.secrets == nil && len(r.patterns) == 0 {
		return err
	}
	redacted := &wire.Error{Code: wire.CodeOf(err), Message: r.Text(err.Error())}
	if original, ok := errors.AsType[*wire.Error](err); ok {
		redacted.Data = original.Data.Clone()
		redacted.Data.MapText(r.Text)
	} else if redacted.Message == err.Error() {
		return err // so that a cancellation is still known for one
	}
	return redacted
}
