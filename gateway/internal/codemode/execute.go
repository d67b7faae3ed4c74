package codemode

import (
	"cmp"
	"context"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/javascript"
	"github.com/mcpgateway/mcp-gateway/internal/turns"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	defaultRuns = 8
	// maxDepth bounds the scripts that run within one another.
	maxDepth = 5
)

// Runner runs the scripts of one tenant.
type Runner struct {
	limits javascript.Limits
	// slots has a semaphore for each depth, so that a nested script never waits for a slot that its caller holds.
	slots [maxDepth]*slots
}

// NewRunner returns a Runner for at most runs scripts at once at each depth, with 0 for the default of 8.
func NewRunner(limits javascript.Limits, runs int) *Runner {
	r := &Runner{limits: limits}
	for depth := range r.slots {
		r.slots[depth] = newSlots(cmp.Or(runs, defaultRuns))
	}
	return r
}

// depthKey is the context key for the number of scripts that enclose a call.
type depthKey struct{}

// Run runs code that may call the tools of a view. Input is as in javascript.Script.
// The run counts toward the share of the turns.Sender of ctx.
func (r *Runner) Run(ctx context.Context, view *View, caller Caller, code string, input []byte) javascript.Outcome {
	depth, _ := ctx.Value(depthKey{}).(int)
	if depth == maxDepth {
		err := javascript.Errorf(javascript.ValidationError, "scripts call one another more than %d deep", maxDepth)
		return javascript.Outcome{Err: err}
	}
	sender := turns.SenderOf(ctx).Caller
	if err := r.slots[depth].acquire(ctx, sender, depth > 0); err != nil {
		return javascript.Outcome{Err: err}
	}
	defer r.slots[depth].release(sender)
	ctx = context.WithValue(ctx, depthKey{}, depth+1)
	script := javascript.Script{Code: code, Input: input, Tools: scriptTools{view, caller}, Limits: r.limits}
	return javascript.Run(ctx, script)
}

func (v *View) execute(ctx context.Context, r Request, arguments *wire.Value) []byte {
	if err := checkArguments(r.Name, arguments); err != nil {
		return scriptResult(javascript.Outcome{Err: javascript.Errorf(javascript.ValidationError, "%v", err)}, 0)
	}
	began := time.Now()
	outcome := r.Runner.Run(ctx, v, r.Caller, arguments.Get("code").Text(), nil)
	return scriptResult(outcome, time.Since(began))
}

func scriptResult(o javascript.Outcome, took time.Duration) []byte {
	body := wire.Object().Set("ok", wire.Marshal(o.Err == nil)).Set("result", wire.Raw(o.Result))
	if o.Truncated {
		body.Set("truncated", wire.Literal("true"))
	}
	if o.Err != nil {
		body.Ensure("error").Set("code", wire.String(string(o.Err.Code))).Set("message", wire.String(o.Err.Error()))
	}
	body.Set("logs", wire.Marshal(o.Logs)).Set("durationMs", wire.Int(took.Milliseconds()))
	return result(body, o.Err != nil)
}

// scriptTools is a view as a script sees it.
type scriptTools struct {
	view   *View
	caller Caller
}

func (t scriptTools) Names() []string { return t.view.names().safe }

func (t scriptTools) Has(name string) bool {
	_, ok := t.view.names().positions[name]
	return ok
}

func (t scriptTools) Call(ctx context.Context, name string, arguments []byte) ([]byte, error) {
	i, err := t.view.find(name)
	if err != nil {
		return nil, javascript.Errorf(javascript.ValidationError, "%v", err)
	}
	reply, err := t.caller.Call(ctx, t.view.tools()[i].Name, arguments)
	if err == nil {
		return reply, nil
	}
	code := javascript.ToolError
	if wire.CodeOf(err) == wire.CodeInvalidParams {
		code = javascript.ValidationError
	}
	return nil, javascript.Errorf(code, "%s: %v", name, err)
}
