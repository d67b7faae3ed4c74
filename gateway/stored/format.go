package stored

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
)

// A backup's file is a row of parts. Each is a gzip member, whose checksum and length show any damage to it.
// The first is the head, as JSON, so the store can be restored whatever becomes of the rest. If folders follow, each
// has a part: a label and then its files, as gob, which keeps names and contents as bytes. A last label ends the file.

// fileFormat is the version of a backup's layout. A release refuses a later one.
const fileFormat = 2

// maxHeadSize bounds a head once it is decompressed. 100,000 keys take about 30 MiB.
const maxHeadSize = 2 << 30

type head struct {
	Format        int        `json:"gatewayBackup"`
	Created       time.Time  `json:"created"`
	State         store.Dump `json:"state"`
	FoldersFollow bool       `json:"foldersFollow,omitzero"`
	// Folders is where format 1 has them.
	Folders []inlineFolder `json:"folders,omitempty"`
}

type inlineFolder struct {
	folders.Owned
	Files []folders.File `json:"files"`
}

// label starts each part after the head.
type label struct {
	Folder folders.Owned
	// IsLast marks the part that has no folder, and whose LeftOut counts what the backup lacks.
	IsLast  bool
	LeftOut int
}

func (b *Backup) write(ctx context.Context, w *partWriter, tell func(error)) error {
	// A record's key is any bytes.
	err := w.part(func(to io.Writer) error { return json.MarshalWrite(to, b.head, jsontext.AllowInvalidUTF8(true)) })
	if err != nil || !b.FoldersFollow {
		return err
	}
	leftOut := func(err error) {
		w.leftOut++
		tell(err)
	}
	for _, err := range b.unlisted {
		leftOut(err)
	}
	for _, owned := range b.owned {
		unsaved, err := w.optionalPart(labelled(label{Folder: owned}, owned.Export(ctx, b.dataDir, leftOut)))
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if unsaved != nil {
			leftOut(fmt.Errorf("%s: %w", owned.Path(b.dataDir), unsaved))
		}
	}
	return w.lastPart(labelled(label{IsLast: true, LeftOut: w.leftOut}, filesOf(nil)))
}

// labelled returns what fills a part after the head.
func labelled(l label, files folders.Files) func(io.Writer) error {
	return func(to io.Writer) error {
		encoder := gob.NewEncoder(to)
		if err := encoder.Encode(l); err != nil {
			return err
		}
		for file, err := range files {
			if err != nil {
				return err
			}
			if err := encoder.Encode(file); err != nil {
				return err
			}
		}
		return nil
	}
}

func filesOf(all []folders.File) folders.Files {
	return func(yield func(folders.File, error) bool) {
		for _, file := range all {
			if !yield(file, nil) {
				return
			}
		}
	}
}

var (
	errNotABackup = errors.New(`it is not a file that "gateway backup" wrote`)
	errDamaged    = errors.New("it is damaged or incomplete")
)

func damaged(cause error) error { return fmt.Errorf("%w (%w)", errDamaged, cause) }

// Read decodes a backup up to its folders, and fails unless that much is whole. RestoreFolders reads the rest of r.
func Read(r io.Reader) (*Backup, error) {
	b := &Backup{rest: &partReader{in: bufio.NewReader(r)}}
	part, err := b.rest.next()
	if err != nil {
		return nil, errNotABackup
	}
	text, err := io.ReadAll(io.LimitReader(part, maxHeadSize+1))
	if err != nil {
		return nil, damaged(err)
	}
	if len(text) > maxHeadSize {
		return nil, fmt.Errorf("its store holds more than %d GiB, which is the limit", maxHeadSize>>30)
	}
	// The format is read by itself first, since a later one may not fit this release's types.
	var version struct {
		Format int `json:"gatewayBackup"`
	}
	if json.Unmarshal(text, &version, jsontext.AllowInvalidUTF8(true)) != nil || version.Format < 1 {
		return nil, errNotABackup
	}
	if version.Format > fileFormat {
		return nil, fmt.Errorf("it has format %d, from a later release; this one reads format %d", version.Format, fileFormat)
	}
	if err := json.Unmarshal(text, &b.head, jsontext.AllowInvalidUTF8(true), json.RejectUnknownMembers(true)); err != nil {
		return nil, errNotABackup // the decoder's message may quote the secret
	}
	return b, nil
}

// eachFolder reads the folders of a backup from Read, and returns how much was left out of it.
// The files of a folder end in an error if its part is damaged. visit need not read them.
func (b *Backup) eachFolder(visit func(folders.Owned, folders.Files) error) (leftOut int, _ error) {
	for _, folder := range b.Folders {
		if err := visit(folder.Owned, filesOf(folder.Files)); err != nil {
			return 0, err
		}
	}
	var l label
	for b.FoldersFollow && !l.IsLast {
		part, err := b.rest.next()
		if err != nil {
			return 0, damaged(err)
		}
		decoder := gob.NewDecoder(part)
		l = label{} // gob leaves a field that is zero as it was
		if err := decoder.Decode(&l); err != nil {
			return 0, damaged(err)
		}
		if !l.IsLast {
			if err := visit(l.Folder, filesFrom(decoder)); err != nil {
				return 0, err
			}
		}
		if _, err := io.Copy(io.Discard, part); err != nil {
			return 0, damaged(err)
		}
	}
	return l.LeftOut, nil
}

func filesFrom(decoder *gob.Decoder) folders.Files {
	return func(yield func(folders.File, error) bool) {
		for {
			var file folders.File
			err := decoder.Decode(&file)
			if errors.Is(err, io.EOF) {
				return // gzip has checked the part by now
			}
			if err != nil {
				yield(file, damaged(err))
				return
			}
			if !yield(file, nil) {
				return
			}
		}
	}
}
