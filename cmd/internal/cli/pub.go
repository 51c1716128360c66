package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
)

// maxInput bounds one file or line. It is far above any broker's default limit.
const maxInput = 256 << 20

// pub is one run of the command.
type pub struct {
	topic        wsn.Topic
	files        []string
	key          string
	text, stream bool
	properties   selector.Properties
	client       *sdk.Client
	timeout      time.Duration
	publisher    *sdk.Publisher
	queued       int
}

func pubCommand() *cobra.Command {
	p := new(pub)
	cmd := &cobra.Command{
		Use:   "pub TOPIC [MESSAGE...]",
		Short: "Publish messages",
		Long: `Publish each MESSAGE and each --file, or else each line of standard input, and
return once the broker has stored them.

A message that begins with "<" is XML. Any other is sent as text.

A file above 8 MiB, or any with --stream, is sent as it is, in fragments, and
"belfry sub --save" puts it together.`,
		Example: `  belfry pub greetings "Hello, world"
  belfry pub '{urn:shop}orders/created' '<order id="17"/>' --key order-17
  belfry pub orders --file order.xml
  belfry pub orders --file order.xml --properties region=eu,total=120
  belfry pub scans --file scan.dcm --stream
  tail -f app.log | belfry pub logs --text`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return errors.New(`name a topic, as in: belfry pub greetings "Hello, world"`)
			}
			return nil
		},
	}
	connect := addURL(cmd)
	cmd.Flags().StringArrayVarP(&p.files, "file", "f", nil, "publish this `file` as one message; - is standard input")
	cmd.Flags().StringVar(&p.key, "key", "", "idempotency `key` of the one message: the broker drops a repeat")
	cmd.Flags().BoolVar(&p.text, "text", false, `send text even if it begins with "<"`)
	cmd.Flags().BoolVar(&p.stream, "stream", false, "send each --file as a stream, whatever its size and content")
	properties := cmd.Flags().StringArray("properties", nil, "`properties` for selectors and tags to match, as in region=eu,floor=3")
	durationFlag(cmd.Flags(), &p.timeout, "timeout", 10*time.Second, "how long to wait for a broker that is down or busy")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var err error
		if len(*properties) > 0 {
			if p.properties, err = selector.ParseTags(strings.Join(*properties, ",")); err != nil {
				return fmt.Errorf("--properties: %w", err)
			}
		}
		if p.client, err = connect(); err != nil {
			return err
		}
		p.topic, p.publisher = wsn.Topic(args[0]), p.client.NewPublisher()
		return p.run(cmd, args[1:])
	}
	return cmd
}

func (p *pub) run(cmd *cobra.Command, messages []string) error {
	if _, err := p.topic.Steps(); err != nil {
		return err
	}
	if p.key != "" && len(messages)+len(p.files) != 1 {
		return errors.New("--key needs exactly one MESSAGE or --file")
	} else if p.stream && (len(p.files) == 0 || p.key != "") {
		return exitError{exitUsage, errors.New("--stream needs --file, and takes no --key")}
	}
	err := p.queueAll(cmd, messages)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), p.timeout)
	defer cancel()
	if closeErr := p.publisher.Close(ctx); closeErr != nil {
		if ctx.Err() != nil {
			closeErr = fmt.Errorf("no answer within the --timeout of %v: %w", p.timeout, closeErr)
		}
		return errors.Join(err, closeErr)
	}
	if err != nil && p.queued > 0 {
		return fmt.Errorf("%w (published before it: %d)", err, p.queued)
	}
	return err
}

func (p *pub) queueAll(cmd *cobra.Command, messages []string) error {
	ctx := cmd.Context()
	for i, text := range messages {
		if err := p.queue(ctx, p.message(text)); err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	for _, name := range p.files {
		if p.streams(name) {
			if err := p.sendStream(cmd, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			p.queued++
			continue
		}
		m, err := p.readFile(name, cmd.InOrStdin())
		if err != nil {
			return err
		}
		if err := p.queue(ctx, m); errors.Is(err, sdk.ErrInvalid) {
			return fmt.Errorf("%s: %w (--stream sends any file as it is)", name, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(messages)+len(p.files) > 0 {
		return nil
	}
	return p.queueLines(ctx, interruptible(ctx, cmd.InOrStdin()))
}

func (p *pub) queueLines(ctx context.Context, input io.Reader) error {
	lines := bufio.NewScanner(asUTF8(input))
	lines.Buffer(nil, maxInput)
	for number := 1; lines.Scan() && ctx.Err() == nil; number++ {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		if err := p.queue(ctx, p.message(lines.Text())); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return cmp.Or(context.Cause(ctx), lines.Err())
}

func (p *pub) queue(ctx context.Context, m wsn.Message) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	m.Key, m.Properties = p.key, p.properties
	err := p.publisher.Publish(ctx, m)
	if err == nil {
		p.queued++
	}
	return err
}

func (p *pub) isXML(text string) bool {
	return !p.text && strings.HasPrefix(strings.TrimSpace(text), "<")
}

func (p *pub) message(text string) wsn.Message {
	if p.isXML(text) {
		return sdk.XML(p.topic, []byte(strings.TrimSpace(text)))
	}
	return sdk.Text(p.topic, text)
}

func (p *pub) readFile(name string, stdin io.Reader) (wsn.Message, error) {
	data, err := readInput(name, stdin)
	if err == nil {
		data, err = io.ReadAll(asUTF8(bytes.NewReader(data)))
	}
	return p.message(string(data)), err
}

// readInput returns a whole file, or standard input if the name is "-".
func readInput(name string, stdin io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	data, err := io.ReadAll(io.LimitReader(stdin, maxInput+1))
	if len(data) > maxInput {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxInput>>20)
	}
	return data, err
}

// asUTF8 follows a byte order mark, as Windows writes one, and otherwise changes nothing.
func asUTF8(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// interruptible returns a reader of r that ends with ctx, even while r blocks.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, r)
		writer.CloseWithError(err)
	}()
	return reader
}
