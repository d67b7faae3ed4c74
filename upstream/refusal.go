package upstream

import (
	"net/http"
	"regexp"

	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// maxRefusal bounds what is read of a refusal's body.
const maxRefusal = 1 << 20

// noSession matches, whole, what the SDKs and their examples say of a session that
// they do not know. The specification has them answer 404, but many answer 400.
var noSession = regexp.MustCompile(`(?i)^\s*(bad request: |not found: )?(no valid session( id)?( provided)?|` +
	`(invalid|unknown|missing|expired|invalid or (missing|expired)) session( id)?|` +
	`session (not found|expired|has been terminated)|` +
	`mcp-session-id header is required|server not initialized)\.?\s*$`)

// readRefusal tells three things apart in an HTTP error: the JSON-RPC answer to
// x, the loss of the session or revision that x was sent in, and a failure.
func (t *streamable) readRefusal(response *httpclient.Response, x *exchange) error {
	defer response.Close()
	status := t.remote.refusal(response)
	if response.Status/100 == 3 || inconclusive(response.Status) || isOverload(status) {
		return status
	}
	decoded, length := response.Decoded()
	body, err := wire.ReadAll(decoded, length, maxRefusal)
	if err != nil {
		return status
	}
	m, malformed := wire.ParseLoosely(body)
	if malformed == nil {
		t.conn.server.redact(m)
	}
	message := m.Failure().Get("message").Text()
	if malformed != nil {
		message = string(body.B)
	}
	id, _ := m.ID().LooseInt()
	isAnswer := x != nil && malformed == nil && m.IsResponse() && id == x.id
	code := m.ErrorCode()
	switch {
	case (!isAnswer || !x.probe) && t.neverRan(response.Status, code, isAnswer, message):
		return staleError{status}
	case isAnswer:
		x.settle(m, nil)
		// The session is gone, but an answer does not show that the call did not run.
		if response.Status == http.StatusNotFound && t.sessionID() != "" &&
			code != wire.CodeMethodNotFound && code != wire.CodeInvalidParams && code != wire.CodeResourceNotFound {
			t.conn.end(status)
		}
		return nil
	case malformed == nil && message != "":
		return detailedError{status, logLine([]byte(message))}
	}
	return status
}

// neverRan reports whether a refusal shows that the request reached no handler,
// for want of its session or revision.
func (t *streamable) neverRan(status, code int, isAnswer bool, message string) bool {
	const sdkRefusal = -32000
	revision := t.conn.protocol.revision
	switch {
	case revision == "" || status != http.StatusBadRequest && status != http.StatusNotFound:
		return false
	case code == wire.CodeUnsupportedVersion || noSession.MatchString(message):
		return true
	case revision.Modern():
		return !isAnswer && code == sdkRefusal
	}
	return code == wire.CodeHeaderMismatch || t.sessionID() != "" && status == http.StatusNotFound && !isAnswer
}
