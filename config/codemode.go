package config

import (
	"slices"
	"time"
)

// CodeMode chooses the few tools that stand in for a catalog.
type CodeMode string

// The modes.
const (
	CodeOff         CodeMode = "off"
	CodeSearch      CodeMode = "search"
	CodeProgressive CodeMode = "progressive"
	CodeSingle      CodeMode = "single"
	CodeBoth        CodeMode = "both"
)

// CodeModes lists them all.
var CodeModes = []CodeMode{CodeOff, CodeSearch, CodeProgressive, CodeSingle, CodeBoth}

// Code configures code mode and the tool for skills, for a tenant or for a gateway without tenants.
type Code struct {
	// Mode is empty for off.
	Mode CodeMode
	// Choices are the modes that a URL or an agent may pick. Nil leaves that to Permits.
	Choices []CodeMode
	// Direct are patterns of the tools that stay listed.
	Direct []string
	Limits CodeLimits
	// SkillTool lists a tool that finds and reads skills, in any mode.
	SkillTool bool
}

// CodeLimits bound scripts. A zero field stands for its default.
type CodeLimits struct {
	Compute, Total                  time.Duration
	Memory, Calls, CodeSize, Result int
	// Runs is the number of a tenant's scripts that may run at once. One caller's count against the others only up to half.
	Runs int
}

// Permits reports whether a caller may pick a mode. Without Choices, a mode is permitted if it
// gives the caller no more power than c.Mode does.
func (c *Code) Permits(mode CodeMode) bool {
	switch {
	case mode == c.Mode || mode == CodeOff && c.Mode == "":
		return true
	case c.Choices != nil:
		return slices.Contains(c.Choices, mode)
	case c.Mode == "" || c.Mode == CodeOff:
		return false
	}
	return mode == CodeOff || c.Mode != CodeSearch && slices.Contains(CodeModes, mode)
}

var codeModeKind = oneOf(CodeModes...)

func (c *Code) fields() []field {
	return []field{
		{"code_mode", updatable | visible,
			"Lists a few tools that search and script the catalog, in place of the catalog itself. Default: off.",
			into(&c.Mode, codeModeKind)},
		{"code_modes", updatable | visible,
			"The other modes that ?code_mode= or an agent may pick. Default: any that gives no more than code_mode.",
			into(&c.Choices, kind[[]CodeMode]{listSchema(codeModeKind.schema), readCodeModes})},
		{"direct_tools", updatable | visible, "Patterns of the tools that stay listed in code mode.",
			into(&c.Direct, allowList)},
		{"code_limits", parent, "Bounds on each script.",
			section(&c.Limits)},
		{"skill_tool", updatable | visible,
			"Lists a tool that finds and reads skills, for clients without the Skills extension.",
			into(&c.SkillTool, boolean)},
	}
}

// readCodeModes never returns nil, which would stand for the default.
func readCodeModes(v value) ([]CodeMode, bool) {
	modes, ok := listOf(codeModeKind).read(v)
	return append([]CodeMode{}, modes...), ok
}

func (l *CodeLimits) fields() []field {
	return []field{
		{"compute", updatable | visible, "The time that a script may spend running. Default: 5s.",
			into(&l.Compute, duration)},
		{"total", updatable | visible, "The time that it may take, with its tools. Default: 5m.",
			into(&l.Total, duration)},
		{"memory", updatable | visible,
			"The memory that it may use. Default: 64MiB.",
			into(&l.Memory, byteSize)},
		{"calls", updatable | visible, "The tool calls that it may make. Default: 100.",
			into(&l.Calls, integer(1, 1_000_000))},
		{"code_size", updatable | visible, "The size of its code. Default: 256KiB.", into(&l.CodeSize, byteSize)},
		{"result_size", updatable | visible, "The size at which its result is cut. Default: 1MiB.",
			into(&l.Result, byteSize)},
		{"runs", updatable | visible, "The scripts that may run at once. Default: 8.",
			into(&l.Runs, integer(1, 10_000))},
	}
}

// checkCode refuses top-level keys that tenants would seem to inherit.
func (c *Config) checkCode(v value) {
	for _, f := range c.Code.fields() {
		if member, ok := v.get(f.key); ok && v.Child("tenants") != nil {
			member.errorf("applies only without tenants; move it under each tenant that is to have it")
		}
	}
}
