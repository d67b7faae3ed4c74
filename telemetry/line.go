package telemetry

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Bounds on what a peer can put in a line, in bytes before escaping.
const (
	maxText      = 2 << 10
	maxArguments = 16 << 10
	maxList      = 64 << 10
)

// line builds one JSON object. It is written by hand because every call pays for it.
type line struct {
	text []byte
	// truncated names the fields that were too long.
	truncated []string
}

func (l *line) reset() {
	l.text = l.text[:0]
	l.truncated = nil
}

func (l *line) key(name string) {
	separator := byte(',')
	if len(l.text) == 0 {
		separator = '{'
	}
	text := l.text
	text = append(text, separator, '"')
	text = append(text, name...)
	text = append(text, '"', ':')
	l.text = text
}

func (l *line) quote(s string) {
	// The only error is invalid UTF-8, which is replaced.
	l.text, _ = jsontext.AppendQuote(l.text, s)
}

func (l *line) string(name, s string) {
	if s == "" {
		return
	}
	if len(s) > maxText {
		l.truncated = append(l.truncated, name)
	}
	l.key(name)
	l.quote(clip.Bytes(s, maxText))
}

// strings writes as many whole items as fit in maxText.
func (l *line) strings(name string, items []string) {
	if len(items) == 0 {
		return
	}
	l.key(name)
	l.text = append(l.text, '[')
	size := 0
	for i, item := range items {
		size += len(item) + 1
		if size > maxText {
			l.truncated = append(l.truncated, name)
			break
		}
		if i > 0 {
			l.text = append(l.text, ',')
		}
		l.quote(item)
	}
	l.text = append(l.text, ']')
}

func (l *line) int(name string, n int) {
	if n != 0 {
		l.key(name)
		l.text = strconv.AppendInt(l.text, int64(n), 10)
	}
}

func (l *line) bool(name string, set bool) {
	if set {
		l.key(name)
		l.text = append(l.text, "true"...)
	}
}

// value writes v as it came or, if that is too long, its beginning as a string.
func (l *line) value(name string, v *wire.Value, limit int) {
	if v == nil {
		return
	}
	l.key(name)
	start := len(l.text)
	l.text = v.Append(l.text)
	text := l.text[start:]
	switch {
	case len(text) > limit:
		l.text = l.text[:start]
		l.truncated = append(l.truncated, name)
		l.quote(clip.Bytes(string(text[:limit+1]), limit))
		l.int(name+"_bytes", len(text))
	case !utf8.Valid(text):
		l.text = append(l.text[:start], bytes.ToValidUTF8(text, []byte("\uFFFD"))...)
	}
}

func (l *line) time(t time.Time) {
	l.key("time")
	l.text = append(l.text, '"')
	l.text = t.UTC().AppendFormat(l.text, time.RFC3339Nano)
	l.text = append(l.text, '"')
}

func (l *line) request(r *Record) {
	l.string("action", r.Action)
	l.string("method", r.Method)
	l.value("id", r.ID, maxText)
	l.string("revision", string(r.Revision))
	l.string("transport", string(r.Transport))
	l.string("session", r.Session)
	l.string("address", r.Address)
	l.string("tenant", r.Tenant)
	l.string("agent", r.Agent)
	l.string("caller", r.Caller)
	l.string("caller_kind", r.CallerKind)
	l.string("issuer", r.Issuer)
	l.string("email", r.Email)
	l.bool("email_verified", r.EmailVerified)
	l.string("full_name", r.FullName)
	l.strings("groups", r.Groups)
	l.strings("scopes", r.Scopes)
	l.string("client", r.Client)
	l.string("owner", r.Owner)
	l.string("as", r.As)
	l.string("server", r.Server)
	l.string("name", r.Name)
	l.string("original_name", r.Original)
	if id := r.incoming.traceID; id.IsValid() {
		l.key("trace_id")
		l.text = append(l.text, '"')
		l.text = hex.AppendEncode(l.text, id[:])
		l.text = append(l.text, '"')
	}
}

func (l *line) result(r *Record) {
	l.string("decision", r.Decision)
	l.string("rule", r.Rule)
	if len(r.Trials) > 0 {
		l.string("would", string(r.Trials[0].Action))
		l.value("trials", wire.Marshal(r.Trials), maxList)
	}
	l.strings("labels", r.Labels)
	l.value("seen", r.Seen, maxList)
	l.string("approval", r.Approval)
	l.string("approver", r.Approver)
	l.string("outcome", r.Outcome.String())
	l.int("status", r.Status)
	l.int("error_code", r.Code)
	if r.Action != "" && r.Outcome == OK {
		l.string("detail", r.Message)
	} else {
		l.string("error", r.Message)
	}
	l.bool("cached", r.Cached)
	l.key("duration_ms")
	l.text = strconv.AppendFloat(l.text, float64(r.took.Microseconds())/1000, 'f', -1, 64)
}

func (l *line) finish() []byte {
	if len(l.truncated) > 0 {
		l.key("truncated")
		l.text = wire.Marshal(l.truncated).Append(l.text)
	}
	if len(l.text) == 0 {
		l.text = append(l.text, '{')
	}
	l.text = append(l.text, '}')
	return l.text
}

// beginEventData returns the fields of r's audit line that are known when the request arrives.
func (r *Record) beginEventData() []byte {
	l := line{text: make([]byte, 0, 512)}
	l.request(r)
	return l.finish()
}

// endEventData returns the fields of r's audit line, without the time and the arguments.
func (r *Record) endEventData() []byte {
	l := line{text: make([]byte, 0, 512)}
	l.request(r)
	l.result(r)
	return l.finish()
}
