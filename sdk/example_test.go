package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

type Order struct {
	ID int `xml:"id,attr"`
}

var client, _ = sdk.New("http://127.0.0.1:8470")

func ExampleClient_Publish() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	message := sdk.XML("{urn:shop}orders/created", []byte(`<order id="17"/>`))
	message.Key = "order-17"
	switch err := client.Publish(ctx, message); {
	case errors.Is(err, sdk.ErrMaybeStored):
		fmt.Println("send it again later: the key makes that safe")
	case err != nil:
		fmt.Println("not stored:", err)
	}
}

func ExamplePublisher() {
	ctx := context.Background()
	publisher := client.NewPublisher()
	for id := range 10_000 {
		message, err := sdk.Marshal("{urn:shop}orders/created", Order{ID: id})
		if err != nil {
			log.Fatal(err)
		}
		if err := publisher.Publish(ctx, message); err != nil {
			log.Fatal(err)
		}
	}
	if err := publisher.Close(ctx); err != nil {
		log.Fatal(err)
	}
}

// Every replica of a service can run this. Each order goes to one of them, and
// orders wait while none is running.
func ExampleClient_Subscribe() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	subscription, err := client.Subscribe(ctx, "{urn:shop}orders//.", func(_ context.Context, m wsn.Message) error {
		var order Order
		if err := m.Payload.Decode(&order); err != nil {
			return sdk.Permanent(err)
		}
		fmt.Println("billing order", order.ID)
		return nil
	}, sdk.WithName("billing"))
	if err == nil {
		err = subscription.Wait()
	}
	if err != nil {
		log.Print(err)
	}
}

func ExampleNewConsumer() {
	server := &http.Server{Addr: "127.0.0.1:8080", ReadHeaderTimeout: time.Minute}
	server.Handler = sdk.NewConsumer(func(_ context.Context, m wsn.Message) error {
		fmt.Println(m.Topic, string(m.Payload.XML))
		return nil
	})
	if _, err := client.SubscribePush(context.Background(), "alarms//.", "http://127.0.0.1:8080/", sdk.WithName("siren")); err != nil {
		log.Fatal(err)
	}
	log.Fatal(server.ListenAndServe())
}

func ExampleText() {
	message := sdk.Text("greetings", `{"to": "<world>"}`)
	fmt.Println(string(message.Payload.XML))
	fmt.Println(sdk.TextOf(message))
	// Output:
	// <Text xmlns="urn:belfry:1">{"to": "&lt;world&gt;"}</Text>
	// {"to": "<world>"} true
}

func ExampleClient_Advertise() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	var quotes http.Handler // the SOAP service, as it is
	listener, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		log.Print(err)
		return
	}
	instance, err := client.Advertise(ctx, sdk.Advertisement{
		Service: "quotes", Address: "http://127.0.0.1:8080/", Terms: &sdk.Terms{Idempotent: []string{"getQuote"}},
	}, quotes)
	if err != nil {
		log.Print(err)
		return
	}
	go func() { log.Print(http.Serve(listener, instance)) }()
	log.Print(instance.Wait())
}

func ExampleClient_Transport() {
	soapClient := &http.Client{Transport: client.Transport("quotes", sdk.WithPolicy("nearest"))}
	response, err := soapClient.Get("http://quotes/?wsdl")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status)
}
