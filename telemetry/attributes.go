package telemetry

import (
	"net"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// The gateway's own attributes, for facts that OpenTelemetry's conventions do not name.
const (
	attrAction   attribute.Key = "gateway.action"
	attrAgent    attribute.Key = "gateway.agent"
	attrTenant   attribute.Key = "gateway.tenant"
	attrCaller   attribute.Key = "gateway.caller"
	attrServer   attribute.Key = "gateway.server"
	attrOutcome  attribute.Key = "gateway.outcome"
	attrDecision attribute.Key = "gateway.decision"
	attrRule     attribute.Key = "gateway.rule"
	attrApproval attribute.Key = "gateway.approval"
	attrCached   attribute.Key = "gateway.cached"
)

// operation holds the facts about a request that OpenTelemetry's MCP conventions put in both spans and metrics.
type operation struct {
	method, target, server string
	revision               wire.Revision
	transport              config.Transport
	outcome                Outcome
	code                   int
}

// otherCode replaces, in a label, an error code that a server made up.
const otherCode = 1

// bounded returns o without the values that a peer can make up, so that the number of label sets is bounded.
func (o operation) bounded() operation {
	o.method = methodLabel(o.method)
	if !o.revision.Known() {
		o.revision = ""
	}
	switch o.code {
	case 0, wire.CodeParse, wire.CodeInvalidRequest, wire.CodeMethodNotFound, wire.CodeInvalidParams, wire.CodeInternal,
		wire.CodeHeaderMismatch, wire.CodeMissingCapability, wire.CodeUnsupportedVersion,
		wire.CodeResourceNotFound, wire.CodeURLElicitation,
		wire.CodeUnauthorized, wire.CodeForbidden, wire.CodeNotFound, wire.CodeTooLarge, wire.CodeRateLimited,
		wire.CodeBadUpstream, wire.CodeUnavailable, wire.CodeTimeout:
	default:
		o.code = otherCode
	}
	return o
}

func (o operation) spanName() string {
	if o.target == "" {
		return methodLabel(o.method)
	}
	return o.method + " " + o.target
}

func (o operation) attributes(code string) attributes {
	a := make(attributes, 0, 20)
	a.add(semconv.McpMethodNameKey, o.method)
	a.add(semconv.McpProtocolVersionKey, string(o.revision))
	a.add(attrServer, o.server)
	a.addName(o.method, o.target)
	if o.method == wire.CallTool {
		a = append(a, semconv.GenAIOperationNameExecuteTool)
	}
	a.addTransport(o.transport)
	a.add(semconv.RPCResponseStatusCodeKey, code)
	if o.outcome.Failed() {
		if code == "" {
			code = o.outcome.String()
		}
		a.add(semconv.ErrorTypeKey, code)
	}
	return a
}

func codeText(code int) string {
	if code == 0 {
		return ""
	}
	return strconv.Itoa(code)
}

type attributes []attribute.KeyValue

// add skips an empty value, and repairs invalid UTF-8, for which OTLP would refuse a whole batch.
func (a *attributes) add(key attribute.Key, value string) {
	if value != "" {
		*a = append(*a, key.String(exportable(value)))
	}
}

func exportable(s string) string { return strings.ToValidUTF8(clip.Bytes(s, maxText), "\uFFFD") }

func (a *attributes) addName(method, name string) {
	switch method {
	case wire.CallTool:
		a.add(semconv.GenAIToolNameKey, name)
	case wire.GetPrompt:
		a.add(semconv.GenAIPromptNameKey, name)
	case wire.ReadURI, wire.ReadDirectory, wire.GetSkill, wire.Subscribe, wire.Unsubscribe:
		a.add(semconv.McpResourceURIKey, name)
	}
}

func (a *attributes) addTransport(transport config.Transport) {
	switch transport {
	case config.TransportStdio:
		*a = append(*a, semconv.NetworkTransportPipe)
	case config.TransportHTTP, config.TransportSSE:
		*a = append(*a, semconv.NetworkTransportTCP, semconv.NetworkProtocolName("http"))
	}
}

func (a *attributes) addAddress(hostKey, portKey attribute.Key, address string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	a.add(hostKey, host)
	number, err := strconv.Atoi(port)
	if err != nil {
		return
	}
	*a = append(*a, portKey.Int(number))
}
