package manager

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// pieceBytes crosses even a thin link well within the time that a commit may take. A larger
// entry would depose each leader in turn, since none can commit anything until it has arrived.
const pieceBytes = 32 << 10

func (l *Leader) commit(c *Command) error {
	data := store.Encode(c)
	if len(data) <= pieceBytes {
		_, _, err := l.leader.Propose(data, nil)
		return err
	}
	for number := uint32(0); len(data) > 0; number++ {
		size := min(len(data), pieceBytes)
		piece := &Piece{Number: number, Last: size == len(data), Data: data[:size]}
		if _, _, err := l.leader.Propose(store.Encode(&Command{Piece: piece}), nil); err != nil {
			return err // which ends the term, and the next leader begins at 0
		}
		data = data[size:]
	}
	return nil
}

var piecePrefix = []byte("piece/")

// assemble keeps a piece, and returns the whole command after the last.
func (m *Machine) assemble(txn *store.Txn, p *Piece) *Command {
	var whole []byte
	if p.Number == 0 || p.Last {
		for key, data := range m.Replica.View().Prefixed(piecePrefix) {
			whole = append(whole, data...)
			txn.Delete(key)
		}
	}
	if !p.Last {
		txn.Set(binary.BigEndian.AppendUint32(piecePrefix[:len(piecePrefix):len(piecePrefix)], p.Number), p.Data)
		return nil
	}
	command := new(Command)
	store.Must(proto.Unmarshal(append(whole, p.Data...), command))
	return command
}
