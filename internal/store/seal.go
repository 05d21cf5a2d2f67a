package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"slices"
)

// DamagedKind holds the bytes of the records that were set aside, each under its former key.
const DamagedKind = "damaged"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal returns a value followed by its CRC-32C, which is how every store keeps it.
func Seal(value []byte) []byte { return AppendSealed(nil, value) }

// AppendSealed appends what Seal returns.
func AppendSealed(b, value []byte) []byte {
	return binary.BigEndian.AppendUint32(append(slices.Grow(b, len(value)+crc32.Size), value...), crc32.Checksum(value, castagnoli))
}

func unseal(sealed []byte) ([]byte, error) {
	end := len(sealed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != crc32.Checksum(sealed[:end], castagnoli) {
		return nil, errors.New("its checksum does not match")
	}
	return sealed[:end], nil
}

// Sift passes sealed records to use. It returns the damaged ones, and the writes that set them aside.
func Sift(kind string, records iter.Seq2[string, []byte], use func(name string, value []byte) error) (damaged []Damaged, moves []Write) {
	for name, sealed := range records {
		value, err := unseal(sealed)
		if err == nil {
			err = use(name, value)
		}
		if err != nil {
			key := Key{Kind: kind, Name: name}
			damaged = append(damaged, Damaged{Key: key, Cause: err})
			moves = append(moves, Write{Key: Key{Kind: DamagedKind, Name: key.String()}, Value: append([]byte{}, sealed...)}, Write{Key: key})
		}
	}
	return damaged, moves
}
