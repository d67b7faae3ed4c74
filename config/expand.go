package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// reference matches the escape "$${", or "${" with its body and, if it has one, its "}".
	reference    = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	envReference = regexp.MustCompile(`(?s)^(?:env:)?([A-Za-z_]\w*)(:-(.*))?$`)
	// editorReference is VS Code's ${input:id} and the like.
	editorReference = regexp.MustCompile(`^(input|command|config|workspaceFolder):([\w./ -]+)$`)
	notInEnvName    = regexp.MustCompile(`\W`)

	errBadReference = errors.New(`has a "${" that is not ${NAME}, ${NAME:-default} or ${file:PATH}; write "$${" for a literal "${"`)
)

// expand replaces the references in v's text. What a reference yields is never expanded again,
// and cannot change the file's structure, which is already parsed.
func (v value) expand() (string, bool) {
	if v.r.inGo || !strings.Contains(v.Text, "${") {
		return v.Text, true
	}
	ok := true
	expanded := reference.ReplaceAllStringFunc(v.Text, func(ref string) string {
		text, err := v.resolve(ref)
		if v.r.excuses(ref, err) {
			return v.standInFor(ref)
		}
		if err != nil {
			v.unresolved(err)
			ok = false
		}
		return text
	})
	if len(expanded) >= minMaskedLength {
		v.r.spellings[expanded] = v.Text
	}
	return expanded, ok
}

// unresolved reports why a reference in v yields nothing.
func (v value) unresolved(err error) {
	v.errorf("%v", err)
	if unset, ok := errors.AsType[unsetError](err); ok {
		v.r.errors[len(v.r.errors)-1].unsetVariable = unset.name
	}
}

// Literal returns text as a configuration must spell it, so that a "${" in it reads no variable or file.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func (v value) resolve(ref string) (string, error) {
	if ref == "$${" {
		return "${", nil
	}
	body, closed := strings.CutSuffix(ref[len("${"):], "}")
	if !closed || strings.Contains(body, "${") {
		return "", errBadReference
	}
	switch body {
	case "workspaceFolder", "workspaceRoot":
		return v.r.dir, nil
	case "workspaceFolderBasename":
		return filepath.Base(v.r.dir), nil
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	case "userHome":
		return userHome()
	case "callerDir":
		if !v.mayUseCallerDir {
			return "", errCallerDir
		}
		return CallerDir, nil
	}
	if v.keepVariable != nil && v.keepVariable(body) {
		v.warnf(`keeps %s for the command to expand from its own "env"; write $%[1]s to say that you mean this`, ref)
		return ref, nil
	}
	if m := envReference.FindStringSubmatch(body); m != nil {
		return v.r.variable(m[1], m[2] != "", m[3])
	}
	if path, ok := strings.CutPrefix(body, "file:"); ok && path != "" {
		return v.r.include(path)
	}
	if m := editorReference.FindStringSubmatch(body); m != nil {
		return v.r.editorVariable(m[1], m[2])
	}
	return "", errBadReference
}

func userHome() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("uses ${userHome}, but %w; write the full path", err)
	}
	return home, nil
}

// variable follows the shell: a default stands in for an empty variable as well as an unset one.
func (r *reader) variable(name string, hasDefault bool, fallback string) (string, error) {
	text, set := r.opts.LookupEnv(name)
	switch {
	case hasDefault && (!set || text == ""):
		return fallback, nil
	case !set:
		err := fmt.Errorf("uses ${%s}, which is not set; set it, or give a default with ${%[1]s:-value}", name)
		return "", unsetError{err, name}
	}
	r.noteVariable(name, text)
	return text, nil
}

func (r *reader) noteVariable(name, text string) {
	if secretName.MatchString(name) {
		r.sensitive = append(r.sensitive, text)
	}
	if IsCredentialName(name) {
		r.declared = append(r.declared, withToken(strings.TrimSpace(text))...)
	}
}

// editorVariable takes from the environment the answer that VS Code would prompt for,
// so that the file need not change.
func (r *reader) editorVariable(source, id string) (string, error) {
	if source != "input" {
		return "", fmt.Errorf("uses ${%s:%s}, which only VS Code can resolve; write the value or use ${env:NAME}", source, id)
	}
	name := "MCP_INPUT_" + strings.ToUpper(notInEnvName.ReplaceAllString(id, "_"))
	text, set := r.opts.LookupEnv(name)
	if !set {
		err := fmt.Errorf("uses ${input:%s}, which the gateway cannot prompt for; set the variable %s to the answer", id, name)
		return "", unsetError{err, name}
	}
	r.noteVariable(name, text)
	return text, nil
}

// readVariables adds the variables of a file to those that later values can refer to.
func readVariables(v value) {
	_, fromFile := readEnvFile(v)
	environment := v.r.opts.LookupEnv
	v.r.opts.LookupEnv = func(name string) (string, bool) {
		if text, set := environment(name); set {
			return text, true
		}
		text, set := fromFile[name]
		return text, set
	}
}
