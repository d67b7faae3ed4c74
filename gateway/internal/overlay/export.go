package overlay

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// Export is how the running configuration differs from the file, in a form that can be put in the file.
type Export struct {
	// Places are the sections and entries that differ.
	Places []Place `json:"places"`
	// YAML has only what differs. A mapping is to be merged with the file's, and any other value replaces the file's.
	YAML string `json:"yaml"`
	// Remove are the paths to take out of the file.
	Remove []string `json:"remove"`
	// Variables stand in the YAML for secrets, and must be set before the file is served.
	Variables []string `json:"variables"`
	// Notes say what the YAML leaves out, and what must not be changed in it.
	Notes []string `json:"notes"`
}

// Export returns the difference from the file at the places that are shown.
func (o *Overlay) Export(ctx context.Context, shows func(Place) bool) (Export, error) {
	l, err := o.noteExport(ctx, shows)
	if err != nil {
		return Export{}, err
	}
	e := exporter{Export: Export{Notes: l.skippedAt(shows)}}
	b := l.base()
	root := &tree.Node{Kind: tree.Mapping}
	updates := slices.SortedFunc(slices.Values(b.updates), func(a, b Update) int {
		return cmp.Or(cmp.Compare(a.Section, b.Section), cmp.Compare(a.Name, b.Name))
	})
	for _, u := range updates {
		inFile, now := b.entry(u.Place), b.patched(u)
		if !shows(u.Place) || l.IsClosed(u.Place) || diff(inFile, now) == nil {
			continue
		}
		e.Places = append(e.Places, u.Place)
		if inFile == nil && len(b.storedKeys(u.Place)) > 0 {
			e.Notes = append(e.Notes, fmt.Sprintf("Commit tenant %q as it stands here, and edit it only once that is served: "+
				"its stored keys do not pass to a tenant that says something else.", u.Name))
		}
		part := e.difference(u.path(), b.asWritten(u.Place), now)
		key := b.key(u.Section)
		switch {
		case part == nil:
		case u.Name == "":
			root = root.With(key, part)
		default:
			root = root.With(key, root.Child(key).With(u.Name, part))
		}
	}
	for _, t := range l.file.Tenants {
		if shows(tenantPlace(t.Name)) {
			e.Remove = append(e.Remove, b.gone[t.Name]...)
		}
	}
	if len(root.Children) > 0 {
		e.YAML, err = root.YAML()
	}
	return e.Export, err
}

// asWritten is entry, but leaves a server that is only a URL as that, since nothing can be merged with it.
func (b *base) asWritten(at Place) *tree.Node {
	n := b.entry(at)
	if n == nil || at.Section != serversSection {
		return n
	}
	return b.root.Child(b.key(at.Section)).Child(at.Name)
}

type exporter struct{ Export }

// difference returns the parts of now that the file lacks or has otherwise, and notes what only the file has.
func (e *exporter) difference(path []string, inFile, now *tree.Node) *tree.Node {
	switch {
	case diff(inFile, now) == nil:
		return nil
	case now == nil:
		e.Remove = append(e.Remove, strings.Join(path, "."))
		return nil
	case inFile == nil || inFile.Kind != now.Kind:
		return e.withVariables(path, masked(now, path))
	case now.Kind == tree.List && listsCallers(now.Key):
		// A list replaces the file's, and this one would do so without its secrets.
		e.Notes = append(e.Notes, fmt.Sprintf("%s is left out, because it holds secrets; config_get shows these changes: %s",
			strings.Join(path, "."), strings.Join(diff(inFile, now).paths(path), ", ")))
		return nil
	case now.Kind != tree.Mapping:
		return e.withVariables(path, masked(now, path))
	}
	var part *tree.Node
	for _, member := range slices.Concat(now.Children, membersBeyond(inFile, now)) {
		changed := e.difference(below(path, now, member), inFile.Child(member.Key), now.Child(member.Key))
		if changed != nil {
			part = part.With(member.Key, changed)
		}
	}
	return part
}

// membersBeyond returns the members of a mapping that other does not have.
func membersBeyond(n, other *tree.Node) []*tree.Node {
	return slices.DeleteFunc(slices.Clone(n.Children), func(m *tree.Node) bool { return other.Child(m.Key) != nil })
}

var notInVariableName = regexp.MustCompile(`[^A-Z0-9]+`)

// withVariables puts a variable in place of each masked value of n. A mask in the file would be taken for the secret,
// while a variable that is not set stops the file from being served.
func (e *exporter) withVariables(path []string, n *tree.Node) *tree.Node {
	for _, child := range n.Children {
		e.withVariables(below(path, n, child), child)
	}
	if !strings.Contains(n.Text, Mask) {
		return n
	}
	withinSection := path[min(1, len(path)-1):]
	stem := "MCP_" + notInVariableName.ReplaceAllString(strings.ToUpper(strings.Join(withinSection, "_")), "_")
	name := stem
	for i := 2; slices.Contains(e.Variables, name); i++ {
		name = fmt.Sprintf("%s_%d", stem, i)
	}
	e.Variables = append(e.Variables, name)
	n.Text = "${" + name + "}"
	return n
}
