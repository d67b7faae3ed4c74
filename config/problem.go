package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Problem is one error or warning about a configuration. It never holds a secret's value.
type Problem struct {
	File string
	// Line counts from 1. It is 0 for a problem with the file as a whole.
	Line int
	// Message gives the cause and, after a semicolon, the fix.
	Message string

	unsetVariable string
}

// UnsetVariable returns the name of the variable, if the problem is only that one is not set.
func (p Problem) UnsetVariable() string { return p.unsetVariable }

// String formats the problem as "file:line: message".
func (p Problem) String() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Error is the error that Load and Parse return: everything wrong with a file, in line order.
type Error struct {
	Problems []Problem
	cause    error
}

// Unwrap returns an *os.PathError if a file was still being written, and otherwise nil.
func (e *Error) Unwrap() error { return e.cause }

// Error lists the problems, one a line.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// report collects a file's problems, so that one run shows them all.
type report struct {
	file     string
	errors   []Problem
	warnings []Problem
}

func (r *report) errorf(line int, format string, args ...any) {
	r.errors = append(r.errors, Problem{File: r.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (r *report) warnf(line int, format string, args ...any) {
	r.warnings = append(r.warnings, Problem{File: r.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

// succeeds runs read and reports whether it found no error. Checks that span keys run only
// after that, so that one mistake gives one message.
func (r *report) succeeds(read func()) bool {
	before := len(r.errors)
	read()
	return len(r.errors) == before
}

func inLineOrder(problems []Problem) []Problem {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(problems)
}

// onLine says where a value was written.
func (r *reader) onLine(line int) string {
	if r.inGo {
		return "given earlier"
	}
	if line == 0 {
		return "in an update"
	}
	return "on line " + strconv.Itoa(line)
}
