package clients

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
)

var (
	// longWord finds what may be a token where no name says so, as in the path of a URL.
	longWord = regexp.MustCompile(`[\w-]{20,}`)
	mixed    = regexp.MustCompile(`\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|\d{10}`)
	// labelled finds a secret within a larger value, such as JSON or a connection string.
	labelled = regexp.MustCompile(`(?i)(?:bearer +|(?:password|pwd|secret|token|api[_-]?key)"? *[=:] *"?)([^\s"';&,]+)`)
	// login finds the password in user:password@host, and encoded what may be base64.
	login   = regexp.MustCompile(`(?:^|[\s=])[\w.-]+:([^/\s]\S*)@`)
	encoded = regexp.MustCompile(`[A-Za-z0-9+/]{30,}=*`)
	capital = regexp.MustCompile(`[A-Z]`)
	// plainSetting matches the values in env that stay in the configuration: a short word or number.
	plainSetting = regexp.MustCompile(`^([a-z_-]{0,11}|[A-Z]{1,7}|[\d.]{1,5})$`)
	// reference is one that the child process expands from its own environment.
	reference    = regexp.MustCompile(`\$\{\w+\}`)
	authScheme   = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
	notInVarName = regexp.MustCompile(`[^A-Z0-9]+`)
)

// secretsIn returns the parts of text that may be credentials.
// holder is a server that has only that text, in its place, and the Secrets that are already known.
func secretsIn(text string, holder config.Server) []string {
	found := append(holder.PossibleSecrets(), holder.Secrets...)
	add := func(part string) {
		covers := func(secret string) bool { return strings.Contains(text, secret) && strings.Contains(secret, part) }
		if !slices.ContainsFunc(found, covers) {
			found = append(found, part)
		}
	}
	for _, m := range append(labelled.FindAllStringSubmatch(text, -1), login.FindAllStringSubmatch(text, -1)...) {
		add(m[1])
	}
	for _, run := range encoded.FindAllString(text, -1) {
		// In base64 more than a fifth of the characters are capitals. A path has fewer.
		if 5*len(capital.FindAllString(run, -1)) > len(run) {
			add(run)
		}
	}
	for _, word := range longWord.FindAllString(text, -1) {
		if mixed.MatchString(word) {
			add(word)
		}
	}
	for i, secret := range found {
		found[i] = authScheme.ReplaceAllString(secret, "")
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(secret string) bool {
		isVariable := marker.FindString(secret) == secret || reference.FindString(secret) == secret
		return isVariable || !strings.Contains(text, secret)
	})
}

// envFile holds the secrets that have been moved to variables.
type envFile struct {
	names, values []string
	// reserved are names that mean something else.
	reserved []string
}

// configText returns text as the configuration is to have it, with variables for its secrets and markers.
func (v *envFile) configText(text, name string, holder config.Server) string {
	secrets := secretsIn(text, holder)
	kept := marker.FindAllStringSubmatch(text, -1)
	var written strings.Builder
	for i, piece := range marker.Split(text, -1) {
		written.WriteString(v.hide(piece, name, secrets))
		if i < len(kept) {
			written.WriteString("${" + kept[i][1] + "}")
		}
	}
	return written.String()
}

// hide moves a piece's one secret to a variable. If it cannot be cut out cleanly, it moves the whole piece.
func (v *envFile) hide(piece, name string, secrets []string) string {
	inside := slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool {
		return !slices.ContainsFunc(marker.Split(secret, -1), func(part string) bool {
			return part != "" && strings.Contains(piece, part)
		})
	})
	if len(inside) == 0 {
		return config.Literal(piece)
	}
	before, after, _ := strings.Cut(piece, inside[0])
	if len(inside) > 1 || strings.Count(piece, inside[0]) != 1 || strings.HasSuffix(before, "$") {
		return v.store(name, piece)
	}
	return config.Literal(before) + v.store(name, inside[0]) + config.Literal(after)
}

// store returns a reference to a new variable. Its name is not in the environment, which would override it.
func (v *envFile) store(name, secret string) string {
	base := strings.Trim(notInVarName.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	if base == "" || base[0] <= '9' {
		base = "MCP_" + base
	}
	name = base
	for n := 2; v.isTaken(name); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	v.names = append(v.names, name)
	v.values = append(v.values, secret)
	return "${" + name + "}"
}

func (v *envFile) isTaken(name string) bool {
	_, set := os.LookupEnv(name)
	return set || slices.Contains(v.names, name) || slices.Contains(v.reserved, name)
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`", "\r", `\r`)

// file returns the variables as lines that the gateway and a shell read alike.
func (v *envFile) file() string {
	var text strings.Builder
	for i, value := range v.values {
		if strings.ContainsAny(value, "'\r") {
			fmt.Fprintf(&text, "%s=\"%s\"\n", v.names[i], escapes.Replace(value))
		} else {
			fmt.Fprintf(&text, "%s='%s'\n", v.names[i], value)
		}
	}
	return text.String()
}
