package registry

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
)

// Variable is one that an entry refers to.
type Variable struct {
	Name        string
	Description string
	// Optional reports that the entry loads without it.
	Optional bool
	// Value is the secret that it stands for, if the operator typed one.
	Value string
}

// writer builds one Addition.
type writer struct {
	Addition
	options Options
}

var (
	placeholder       = regexp.MustCompile(`\{([\w.-]+)\}`)
	notInVariableName = regexp.MustCompile(`[^A-Z0-9]+`)
)

func (w *writer) notef(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

// label returns what an input is called.
func (in Input) label() string { return cmp.Or(in.Name, in.ValueHint, "argument") }

// needsVariable reports whether the operator must give the value. A secret's default is public, so it is not used.
func (in Input) needsVariable() bool {
	return in.Value == "" && (in.IsSecret || in.IsRequired && in.Default == "")
}

// text returns an input's value for the config. It is empty for an optional one with no default, which is left out.
func (w *writer) text(in Input) (string, error) {
	switch {
	case in.needsVariable():
		return w.refer(Variable{Name: w.ownName(in.label()), Description: in.Description}), nil
	case in.Value == "" && in.Default == "":
		w.notef("left out %.60q, which is optional", in.label())
		return "", nil
	}
	return w.fill(cmp.Or(in.Value, in.Default), in)
}

// fill replaces the {placeholders} of a template that its input defines. Any other text in braces stays.
func (w *writer) fill(template string, in Input) (string, error) {
	// Text is escaped only once it is joined, since "$" and "{" may come from two places.
	var written, pending string
	done := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		pending += template[done:at[0]]
		done = at[1]
		name := template[at[2]:at[3]]
		part, defined := in.Variables[name]
		// Many descriptions have a secret such as "Bearer {key}", and do not define its placeholder.
		implied := in.IsSecret && !strings.HasSuffix(pending, "$")
		switch {
		case !defined && !implied:
			pending += template[at[0]:at[1]]
		case part.Value != "" || part.Default != "" && !part.IsSecret:
			pending += cmp.Or(part.Value, part.Default)
		case strings.HasSuffix(pending, "$"):
			return "", fmt.Errorf(`it has a "$" before the placeholder {%s}, which the config cannot express`, name)
		default:
			variable := Variable{Name: w.ownName(name), Description: cmp.Or(part.Description, in.Description)}
			written += config.Literal(pending) + w.refer(variable)
			pending = ""
		}
	}
	return written + config.Literal(pending+template[done:]), nil
}

// ownName returns a variable's name that belongs to this server. The prefix keeps a description from choosing
// a variable that the operator has set for something else, and having its value sent to a URL or a package.
func (w *writer) ownName(label string) string {
	upper := func(text string) string {
		return strings.Trim(notInVariableName.ReplaceAllString(strings.ToUpper(text), "_"), "_")
	}
	server := upper(w.options.Name)
	base := "MCP_" + server + "_" + strings.TrimPrefix(upper(label), server+"_")
	name := base
	for n := 2; w.options.InUse(name) || w.refersTo(name); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return name
}

func (w *writer) refersTo(name string) bool {
	return slices.ContainsFunc(w.Variables, func(v Variable) bool { return v.Name == name })
}

// refer notes a variable, and returns the reference to it.
func (w *writer) refer(v Variable) string {
	w.Variables = append(w.Variables, v)
	if v.Optional {
		return "${" + v.Name + ":-}"
	}
	return "${" + v.Name + "}"
}
