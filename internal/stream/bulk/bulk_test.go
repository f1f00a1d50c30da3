package bulk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"lazaret/internal/stream"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	far, err = listener.Accept()
	must(t, err)
	for _, conn := range []net.Conn{near, far} {
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { _ = conn.Close() })
	}
	return near, far
}

// joined returns the two programs' ends of a connection that Join stands in the middle of.
func joined(t *testing.T) (client, server net.Conn, ended chan struct{}) {
	client, fromClient := pair(t)
	toServer, server := pair(t)
	ended = make(chan struct{})
	go func() {
		defer close(ended)
		stream.Join(fromClient, toServer)
	}()
	return client, server, ended
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func sendAll(conn net.Conn, data []byte) {
	_, _ = conn.Write(data)
	stream.CloseWrite(conn)
}

func TestAnEndOfFileClosesOneDirection(t *testing.T) {
	client, server, ended := joined(t)
	question, answer := random(1<<20), random(1<<20)
	go sendAll(client, question)
	got, err := io.ReadAll(server)
	if err != nil || !bytes.Equal(got, question) {
		t.Fatalf("the server got %d bytes, and %v", len(got), err)
	}
	go sendAll(server, answer)
	if got, err = io.ReadAll(client); err != nil || !bytes.Equal(got, answer) {
		t.Fatalf("the client got %d bytes, and %v", len(got), err)
	}
	<-ended
}

func TestAResetNeverLooksLikeACleanEnd(t *testing.T) {
	for _, who := range []string{"client", "server"} {
		failing, other, ended := joined(t)
		if who == "server" {
			failing, other = other, failing
		}
		stream.Reset(&Batched{Conn: failing})
		if _, err := io.ReadAll(other); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("a reset by the %s arrived as %v", who, err)
		}
		<-ended
	}
}

var copiers = map[string]func(io.Writer, io.Reader, int64) (error, error){"Copy": stream.Copy, "Splice": Splice}

func TestACopyStopsAtItsLimit(t *testing.T) {
	const limit = pipeSize + 3
	data := random(limit + 100)
	for name, copier := range copiers {
		source, from := pair(t)
		to, sink := pair(t)
		go sendAll(source, data)
		go func() {
			_, _ = copier(to, from, limit)
			stream.CloseWrite(to)
		}()
		first, _ := io.ReadAll(sink)
		rest, _ := io.ReadAll(from)
		if !bytes.Equal(first, data[:limit]) || !bytes.Equal(rest, data[limit:]) {
			t.Errorf("%s passed %d bytes, and left %d", name, len(first), len(rest))
		}
	}
}

func TestACopySaysWhichSideFailed(t *testing.T) {
	for name, copier := range copiers {
		var got bytes.Buffer
		broken := io.MultiReader(strings.NewReader("some"), iotest.ErrReader(io.ErrNoProgress))
		readErr, writeErr := copier(&got, broken, stream.Everything)
		if got.String() != "some" || !errors.Is(readErr, io.ErrNoProgress) || writeErr != nil {
			t.Errorf("%s from a broken source: %q, %v, %v", name, &got, readErr, writeErr)
		}
		source, from := pair(t)
		closed, _ := pair(t)
		must(t, closed.Close())
		sendAll(source, []byte("some"))
		for _, src := range []io.Reader{from, strings.NewReader("some")} {
			if readErr, writeErr := copier(closed, src, stream.Everything); readErr != nil || writeErr == nil {
				t.Errorf("%s to a closed socket: %v, %v", name, readErr, writeErr)
			}
		}
	}
}

func TestABatchIsSentBeforeItsReaderWaits(t *testing.T) {
	source, from := pair(t)
	to, sink := pair(t)
	in, out := &Batched{Conn: from}, &Batched{Conn: to}
	in.Batch(out)
	ended := make(chan error)
	go func() {
		readErr, writeErr := stream.Copy(out, in, stream.Everything)
		ended <- errors.Join(readErr, writeErr, in.EndBatch())
	}()
	for _, size := range []int{1, stream.RecordSize, stream.RecordSize + 1, 3*stream.BufferSize + 7, 1} {
		data, got := random(size), make([]byte, size)
		go func() { _, _ = source.Write(data) }()
		if _, err := io.ReadFull(sink, got); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%d bytes did not arrive whole: %v", size, err)
		}
	}
	stream.Reset(source)
	if err := <-ended; !errors.Is(err, syscall.ECONNRESET) || len(batchSlots) != 0 {
		t.Errorf("it ended with %v, and %d batches held", err, len(batchSlots))
	}
}
