package filesystem

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
)

// maxDiff bounds the diff that is shown, not the edit.
const maxDiff = 64 << 10

type edit struct {
	OldText    string `json:"oldText" jsonschema:"text that occurs exactly once, white space included"`
	NewText    string `json:"newText"`
	ReplaceAll bool   `json:"replaceAll,omitempty" jsonschema:"replace every occurrence"`
}

type editInput struct {
	pathInput
	Edits  []edit `json:"edits" jsonschema:"applied in order"`
	DryRun bool   `json:"dryRun,omitempty" jsonschema:"only show the diff"`
}

func (p *pack) editFile(ctx context.Context, here place, in editInput) (string, error) {
	if err := checkCount("edits", len(in.Edits)); err != nil {
		return "", err
	}
	before, after, err := p.rewrite(ctx, here, in)
	switch {
	case err != nil:
		return "", err
	case before == after:
		return "The edits change nothing.", nil
	}
	diff := udiff.Unified(here.String(), here.String(), before, after)
	diff = clip.Marked(diff, maxDiff, "\n(the rest of the diff is not shown)")
	if in.DryRun {
		diff = "Dry run; nothing was written.\n" + diff
	}
	return diff, nil
}

// rewrite holds nameLock from its read to its write, so that no edit undoes another.
func (p *pack) rewrite(ctx context.Context, here place, in editInput) (before, after string, err error) {
	nameLock.Lock()
	defer nameLock.Unlock()
	data, err := here.readUpTo(p.maxFile)
	if err != nil {
		return "", "", err
	}
	if !utf8.Valid(data) {
		return "", "", fmt.Errorf("%v is not UTF-8 text, so it cannot be edited", here)
	}
	before = string(data)
	after = before
	for i, e := range in.Edits {
		after, err = e.apply(after, p.maxFile)
		if err != nil {
			return "", "", fmt.Errorf("edit %d: %w; nothing was changed", i+1, err)
		}
	}
	if in.DryRun || before == after || ctx.Err() != nil {
		return before, after, ctx.Err()
	}
	t, err := here.target(true)
	if err != nil {
		return "", "", err
	}
	d, err := t.prepare(0o666, copyFrom(strings.NewReader(after)))
	if err != nil {
		return "", "", err
	}
	defer d.discard()
	return before, after, d.publish()
}

var toCRLF = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")

func (e edit) apply(text string, l limit) (string, error) {
	// Models write LF whatever the file has.
	if ends := strings.Count(text, "\r\n"); ends > 0 && ends == strings.Count(text, "\n") {
		e.OldText, e.NewText = toCRLF.Replace(e.OldText), toCRLF.Replace(e.NewText)
	}
	n := strings.Count(text, e.OldText)
	switch {
	case e.OldText == "":
		return "", errors.New("oldText is empty")
	case n == 0:
		return "", errors.New("oldText is not in the file")
	case !e.ReplaceAll && strings.Contains(text[strings.Index(text, e.OldText)+1:], e.OldText):
		return "", errors.New("oldText occurs more than once, so add the text around it or set replaceAll")
	}
	if err := l.check("the result", int64(len(text))+int64(n)*int64(len(e.NewText)-len(e.OldText))); err != nil {
		return "", err
	}
	return strings.ReplaceAll(text, e.OldText, e.NewText), nil
}
