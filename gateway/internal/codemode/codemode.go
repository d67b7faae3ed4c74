// Package codemode lets a model search a large catalog and script it, through a few tools.
//
// It decides nothing about access. A View holds only what its caller may use,
// and each call that a script makes goes back through the Caller.
package codemode

import (
	"context"
	"slices"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Server names code mode's upstream in records.
const Server = "code-mode"

// Mode chooses the tools that stand in for the catalog.
type Mode string

// The modes.
const (
	Off         Mode = "off"
	Progressive Mode = "progressive"
	Single      Mode = "single"
	Both        Mode = "both"
	Search      Mode = "search"
)

// The names of the tools.
const (
	SearchTools    = "mcp_search_tools"
	GetToolDetails = "mcp_get_tool_details"
	ExecuteCode    = "mcp_execute_code"
	Code           = "mcp_code"
	CallTool       = "mcp_call_tool"
)

var toolsByMode = map[Mode][]string{
	Progressive: {SearchTools, GetToolDetails, ExecuteCode},
	Single:      {Code},
	Both:        {SearchTools, GetToolDetails, ExecuteCode, Code},
	Search:      {SearchTools, GetToolDetails, CallTool},
}

// Has reports whether the mode lists the named tool.
func (m Mode) Has(tool string) bool { return slices.Contains(toolsByMode[m], tool) }

// Caller calls tools with the rights of whoever made a Request.
type Caller interface {
	// Call takes the Name of a Tool and a JSON object, and returns a CallToolResult
	// as JSON on one line, which it must not reuse. It is called concurrently, and
	// must return soon after ctx ends. The model reads an error's text.
	Call(ctx context.Context, name string, arguments []byte) ([]byte, error)
}

// Request is a call of one of this package's tools.
type Request struct {
	Mode Mode
	Name string
	// Arguments is valid JSON on one line, or empty.
	Arguments []byte
	Caller    Caller
	// Runner is the tenant's. A mode that runs no code needs none.
	Runner *Runner
}

// Call returns a CallToolResult. Wrong arguments give one with isError, so that the
// model can correct them. It returns an error if the mode lacks the tool, or if the
// Caller returns one for mcp_call_tool.
func (v *View) Call(ctx context.Context, r Request) ([]byte, error) {
	if !r.Mode.Has(r.Name) {
		return nil, wire.Errorf(wire.CodeInvalidParams, "unknown tool %.200q", r.Name)
	}
	arguments := wire.Raw(r.Arguments)
	switch r.Name {
	case SearchTools:
		return v.search(arguments), nil
	case GetToolDetails:
		return v.details(arguments), nil
	case CallTool:
		return v.callTool(ctx, r.Caller, arguments)
	}
	return v.execute(ctx, r, arguments), nil
}

func (v *View) callTool(ctx context.Context, caller Caller, arguments *wire.Value) ([]byte, error) {
	if err := checkArguments(CallTool, arguments); err != nil {
		return errorResult(err), nil
	}
	i, err := v.find(arguments.Get("name").Text())
	if err != nil {
		return errorResult(err), nil
	}
	inner := arguments.Get("arguments")
	if inner.IsNull() {
		inner = wire.Object()
	}
	return caller.Call(ctx, v.tools()[i].Name, inner.Bytes())
}

// result returns a CallToolResult that has value both as structured content and as text.
func result(value *wire.Value, isError bool) []byte {
	return textResult(value.String()).Set("structuredContent", value).Set("isError", wire.Marshal(isError)).Bytes()
}

func errorResult(err error) []byte {
	return textResult(err.Error()).Set("isError", wire.Literal("true")).Bytes()
}

func textResult(text string) *wire.Value {
	block := wire.Object().Set("type", wire.String("text")).Set("text", wire.String(text))
	return wire.Object().Set("content", wire.Array(block))
}
