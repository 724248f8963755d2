package guest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"fountain/internal/guest/mux"
)

const (
	// ackDelay gathers acknowledgements, so that a trickle of small frames does
	// not wake the guest twice for each. ackBytes of output cut the wait short.
	ackDelay = 50 * time.Millisecond
	ackBytes = 512 << 10
)

// ErrDetached ends an Output whose process was forgotten or attached again.
var ErrDetached = errors.New("the process's output is no longer attached")

// Output follows one process. One goroutine may call Next; any may call Ack and
// Close.
type Output struct {
	// Writes holds the ids of the last 256 writes that the guest accepted for
	// the process, the oldest first.
	Writes []string

	stream *mux.Stream
	err    error // ends Next for good

	mu       sync.Mutex
	received uint64
	exit     uint64 // the Exit frame's number, once it is received
	acked    uint64
	unacked  int // the cost of the frames since the last prompt acknowledgement
	timer    *time.Timer
}

// Next waits for a frame, and returns all that are ready, up to about 256 KiB.
// After the Exit frame it returns io.EOF.
func (o *Output) Next(ctx context.Context) ([]Frame, error) {
	if o.err != nil {
		return nil, o.err
	}
	stop := context.AfterFunc(ctx, o.stream.Wake)
	defer stop()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var frames []Frame
	for size := 0; size < maxBatch && o.err == nil && (size == 0 || o.stream.Buffered() > 0); {
		if err := o.stream.Wait(ctx.Err); err != nil {
			return nil, err
		}
		frame, err := o.readFrame(ctx)
		if err != nil {
			o.err = err
			break
		}
		if frame.Kind == Exit {
			o.err = io.EOF
		}
		frames = append(frames, frame)
		size += frame.cost()
	}
	if len(frames) == 0 {
		return nil, o.err
	}
	return frames, nil
}

// fill reads the rest of a frame that has begun to arrive. A guest that stalls
// halfway cannot hold the caller past its context by more than a moment.
func (o *Output) fill(ctx context.Context, p []byte) error {
	if o.stream.Buffered() < len(p) {
		stop := context.AfterFunc(ctx, func() { _ = o.stream.SetReadDeadline(time.Now().Add(time.Second)) })
		defer func() {
			if !stop() {
				_ = o.stream.SetReadDeadline(time.Time{})
			}
		}()
	}
	_, err := io.ReadFull(o.stream, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrDetached
	}
	return err
}

func (o *Output) readFrame(ctx context.Context) (Frame, error) {
	var header [frameHeaderSize]byte
	if err := o.fill(ctx, header[:]); err != nil {
		return Frame{}, err
	}
	frame := Frame{Seq: binary.BigEndian.Uint64(header[:]), Kind: FrameKind(header[8])}
	// An Exit frame has its code where the others have their length.
	switch size := binary.BigEndian.Uint32(header[9:]); {
	case frame.Kind == Exit && size <= 255:
		frame.Code = int(size)
	case (frame.Kind == Stdout || frame.Kind == Stderr) && size > 0 && size <= maxFrame:
		frame.Data = make([]byte, size)
		if err := o.fill(ctx, frame.Data); err != nil {
			return Frame{}, err
		}
	default:
		return Frame{}, errors.New("the guest sent a malformed frame")
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if frame.Seq != o.received+1 {
		return Frame{}, fmt.Errorf("the guest sent frame %d after frame %d", frame.Seq, o.received)
	}
	o.received = frame.Seq
	o.unacked += frame.cost()
	if frame.Kind == Exit {
		o.exit = frame.Seq
	}
	return frame, nil
}

// Ack lets the guest drop the frames up to seq. It never blocks. Acknowledging
// the Exit frame makes the guest forget the process.
func (o *Output) Ack(seq uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if seq = min(seq, o.received); seq <= o.acked {
		return
	}
	o.acked = seq
	switch {
	case o.unacked >= ackBytes || seq == o.exit:
		o.unacked = 0
		go o.sendAck()
	case o.timer == nil:
		o.timer = time.AfterFunc(ackDelay, o.sendAck)
	}
}

// sendAck may race with itself: the guest ignores a number that goes backwards.
func (o *Output) sendAck() {
	o.mu.Lock()
	seq := o.acked
	if o.timer != nil {
		o.timer.Stop()
		o.timer = nil
	}
	o.mu.Unlock()
	_, _ = o.stream.Write(binary.BigEndian.AppendUint64(nil, seq)) // the next Attach repeats a lost one
}

// Close stops following. If the Exit frame was acknowledged, the guest has
// forgotten the process by the time it returns.
func (o *Output) Close() {
	_ = o.stream.SetDeadline(time.Now().Add(2 * time.Second))
	o.sendAck()
	o.mu.Lock()
	finished := o.exit != 0 && o.acked == o.exit
	o.mu.Unlock()
	if finished {
		_, _ = o.stream.Read(make([]byte, 1)) // the guest closes the stream
	}
	_ = o.stream.Close()
}

// cost is the memory that a frame holds, so that tiny frames are bounded too.
func (f Frame) cost() int { return len(f.Data) + 64 }

func appendFrame(buffer []byte, f Frame) []byte {
	buffer = append(binary.BigEndian.AppendUint64(buffer, f.Seq), byte(f.Kind))
	return append(binary.BigEndian.AppendUint32(buffer, uint32(len(f.Data)+f.Code)), f.Data...)
}
