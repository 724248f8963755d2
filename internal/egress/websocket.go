package egress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// maxSocketMessage bounds one WebSocket message from a bound host, which is masked whole.
const maxSocketMessage = 16 << 20

// maskedSocket masks the messages that a server sends on an uncompressed WebSocket (RFC 6455).
type maskedSocket struct {
	io.ReadWriteCloser
	mask mask
	// message is the payload so far of an unfinished message, and opcode its type.
	message []byte
	opcode  byte
	out     bytes.Buffer
}

const (
	finalBit    = 0x80
	reservedBit = 0x70
	controlBit  = 0x08
	maskedBit   = 0x80
)

func (s *maskedSocket) Read(p []byte) (int, error) {
	for s.out.Len() == 0 {
		first, payload, err := s.readFrame()
		if err != nil {
			return 0, err
		}
		if first&controlBit != 0 {
			s.emit(first, payload)
			continue
		}
		s.opcode |= first
		s.message = append(s.message, payload...)
		if first&finalBit != 0 {
			s.emit(s.opcode, s.message)
			s.opcode, s.message = 0, nil
		}
	}
	return s.out.Read(p)
}

func (s *maskedSocket) readFrame() (first byte, payload []byte, err error) {
	var head [2]byte
	if _, err := io.ReadFull(s.ReadWriteCloser, head[:]); err != nil {
		return 0, nil, err
	}
	if head[0]&reservedBit != 0 || head[1]&maskedBit != 0 {
		return 0, nil, errors.New("the host sent a compressed or masked WebSocket frame")
	}
	length := uint64(head[1])
	switch length {
	case 126:
		var short uint16
		err = binary.Read(s.ReadWriteCloser, binary.BigEndian, &short)
		length = uint64(short)
	case 127:
		err = binary.Read(s.ReadWriteCloser, binary.BigEndian, &length)
	}
	if err != nil {
		return 0, nil, err
	}
	if length > uint64(maxSocketMessage-len(s.message)) {
		return 0, nil, errors.New("the host sent a WebSocket message over 16 MiB")
	}
	payload = make([]byte, length)
	_, err = io.ReadFull(s.ReadWriteCloser, payload)
	return head[0], payload, err
}

func (s *maskedSocket) emit(first byte, payload []byte) {
	switch length := len(payload); {
	case length < 126:
		s.out.Write([]byte{first, byte(length)})
	case length < 1<<16:
		s.out.Write(binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(length)))
	default:
		s.out.Write(binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(length)))
	}
	s.out.Write(s.mask.apply(payload))
}
