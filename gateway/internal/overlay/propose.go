package overlay

import (
	"cmp"
	"fmt"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// target returns a place as updates spell it, if it can be changed at all.
func (b *base) target(at Place) (Place, error) {
	s, err := b.findSection(at)
	switch {
	case s.Name != "" && !s.Writable:
		return Place{}, fmt.Errorf("section %q can be changed only in the file", s.Name)
	case err != nil:
		return Place{}, err
	case s.Named && at.Name == "":
		return Place{}, fmt.Errorf("section %q is changed an entry at a time; give a name", s.Name)
	}
	return Place{s.Name, at.Name}, nil
}

// propose returns the proposal that gives a section or entry a JSON value, or
// with null removes it. A masked value in it keeps what it stands for.
func (b *base) propose(at Place, value []byte) (proposal, error) {
	at, err := b.target(at)
	if err != nil {
		return proposal{}, err
	}
	given, err := parseValue(at, value)
	if err != nil {
		return proposal{}, err
	}
	current := b.updated(at)
	if given == nil && current == nil {
		return proposal{}, fmt.Errorf("%v is not set, so there is nothing to remove", at)
	}
	if at.Section == tenantsSection && given != nil {
		return b.proposeTenant(at, given)
	}
	wanted, err := unmasked(given, current, at.path())
	if err != nil {
		return proposal{}, err
	}
	if at.Section == serversSection && wanted != nil && movesCredential(given, current, wanted) {
		return proposal{}, errCredentialMoved
	}
	return proposal{update: Update{Place: at, Patch: patchOf(at.path(), b.entry(at), wanted)}}, nil
}

// parseValue parses the new value of a place. It returns nil for null.
func parseValue(at Place, value []byte) (*tree.Node, error) {
	given, problems := tree.ParseJSON(value)
	if len(problems) > 0 {
		invalid := new(config.Error)
		for _, p := range problems {
			invalid.Problems = append(invalid.Problems, config.Problem{File: "value", Line: p.Line, Message: p.Message})
		}
		return nil, invalid
	}
	given.Key = cmp.Or(at.Name, at.Section)
	switch {
	case given.Kind == tree.Null:
		return nil, nil
	case given.Kind == tree.Scalar && at.Section == serversSection:
		return new(tree.Node).With("url", given), nil
	}
	return given, nil
}
