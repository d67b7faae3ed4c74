package config

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// With Options.NoSecrets, a variable or file that is absent gets a stand-in of the right form. The rest of the
// file is then read, and checked, as it always is.

// Absent is a value that has a stand-in.
type Absent struct {
	// Path has the keys that lead to it. It leaves out the positions in lists.
	Path []string
	// Needs is the reference or the file's path, as it is written.
	Needs string
}

func (a Absent) String() string { return a.Needs + " in " + strings.Join(a.Path, ".") }

// Absent returns the values that have stand-ins. A Config that has any cannot be served.
func (c *Config) Absent() []Absent { return c.completion.standIns }

// AbsentFrom returns what one server needs and does not have, or "".
func (c *Config) AbsentFrom(server string) string {
	for _, a := range c.Absent() {
		if a.isOfServer() && a.Path[1] == server {
			return a.Needs
		}
	}
	return ""
}

func (a Absent) isOfServer() bool {
	return len(a.Path) > 1 && (a.Path[0] == "mcpServers" || a.Path[0] == "servers")
}

// DecidesAccess reports whether the value has a say in who may use which tool, as a secret has not.
func (a Absent) DecidesAccess() bool {
	if a.isOfServer() {
		return len(a.Path) > 2 && slices.Contains([]string{"prefix", "tools", "disabled"}, a.Path[2])
	}
	isPolicy := slices.Contains([]string{"tenants", "agents", "deny", "labels", "max_name_length"}, a.Path[0])
	return isPolicy && Keys().At(a.Path...).Secrecy == ShowAll
}

// unsetError is the error for a variable that is not set.
type unsetError struct {
	error
	name string
}

// excuses reports whether err only says that a reference or a file is absent, and NoSecrets lets that pass.
func (r *reader) excuses(written string, err error) bool {
	_, unset := errors.AsType[unsetError](err)
	absent := unset || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
	if !absent || !r.opts.NoSecrets {
		return false
	}
	r.absent[written] = true
	return true
}

// needs returns what a node names that has been found to be absent.
func (r *reader) needs(n *tree.Node) []string {
	if len(r.absent) == 0 || n.Kind != tree.Scalar {
		return nil
	}
	named := slices.Compact(append(reference.FindAllString(n.Text, -1), n.Text))
	return slices.DeleteFunc(named, func(written string) bool { return !r.absent[written] })
}

func (r *reader) isAbsent(n *tree.Node) bool { return len(r.needs(n)) > 0 }

func (v value) isAbsent() bool { return v.r.isAbsent(v.Node) }

func (r *reader) findStandIns(n *tree.Node, path []string) {
	for _, written := range r.needs(n) {
		r.standIns = append(r.standIns, Absent{slices.Clone(path), written})
	}
	for _, child := range n.Children {
		switch {
		case n.Kind == tree.List:
			r.findStandIns(child, path)
		case len(path) > 0 || !strings.HasPrefix(child.Key, anchorPrefix):
			r.findStandIns(child, append(path, child.Key))
		}
	}
}

// unique, in a stand-in, is replaced by a hash of the reference, so that two keys are not taken for the same.
const unique = "<hash>"

// urlStandIn also passes for a key, a secret or a header. No name under .invalid exists (RFC 6761).
const urlStandIn = "https://absent.invalid/" + unique

var standInPublicKey = sync.OnceValue(func() string {
	der, _ := x509.MarshalPKIXPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
})

// standIns has a text for each form that a value can have.
func standIns() []string {
	return []string{
		unique, "0", "1", "1000000", "1h", "24h", "1/s", "1GiB", "2999-01-01", "absent@absent.invalid",
		"127.0.0.1", "127.0.0.1:1", "absent.invalid:1", "https://absent.invalid", "rediss://absent.invalid",
		"postgres://absent.invalid", "/", "$2a$10$" + strings.Repeat("a", 53), standInPublicKey(),
	}
}

// standInFor returns what replaces one absent reference in v.
func (v value) standInFor(ref string) string {
	likeliest := unique
	switch {
	case v.Key == "when" && v.Text == ref:
		likeliest = "true"
	case v.Key == "when":
		likeliest = "0" // which compiles both inside quotes and outside
	case strings.HasPrefix(v.Text, ref):
		likeliest = urlStandIn
	}
	return strings.Replace(cmp.Or(v.standIn, likeliest), unique, fmt.Sprintf("%x", sha256.Sum256([]byte(ref))), 1)
}

// parseStandIn tries each stand-in in v. If none will do, the fault is in the text that is written around it.
func parseStandIn[T any](v value, s schema, parse func(string) (T, error)) (got T, ok bool) {
	for _, v.standIn = range append(standIns(), s.choices()...) {
		text, _ := v.scalar()
		if got, err := parse(text); err == nil {
			return got, true
		}
	}
	return got, false
}

// choices returns the words that an enumeration accepts.
func (s schema) choices() (words []string) {
	if s["enum"] != nil {
		for _, word := range reflect.ValueOf(s["enum"]).Seq2() {
			words = append(words, word.String())
		}
	}
	alternatives, _ := s["anyOf"].([]schema)
	for _, alternative := range alternatives {
		words = append(words, alternative.choices()...)
	}
	return words
}
