package filter

import (
	"errors"
	"os"

	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// logFile does for a console what needs a path. The console has no say in that path.
type logFile struct{ path string }

func (l logFile) draft() string { return l.path + ".new" }

func (l logFile) grant(channel *Channel, want screenfilter.Want) error {
	var files []*os.File
	var err error
	switch {
	case l.path != "" && want == screenfilter.NewFile:
		l.dropDraft()
		var file *os.File
		file, err = os.OpenFile(l.draft(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		files = append(files, file)
		defer wire.CloseAll(file)
	case l.path != "" && want == screenfilter.Replace:
		err = os.Rename(l.draft(), l.path)
	default:
		return errors.New("it asked for something out of turn")
	}
	if err != nil { // as on a full disk
		return channel.Send(screenfilter.Request{Op: screenfilter.Refused})
	}
	return channel.Send(screenfilter.Request{Op: screenfilter.Granted}, files...)
}

func (l logFile) dropDraft() {
	if l.path != "" {
		_ = os.Remove(l.draft()) // there seldom is one
	}
}
