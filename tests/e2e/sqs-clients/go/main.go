// Takes the AWS SDK for Go through the scenario of test_sqs_clients.py, and prints what it saw.
// The SDK itself checks the MD5 of each body that it sends or receives.
package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/transport/http"
)

var (
	endpoint, name = os.Args[1], os.Args[2]
	ctx            = context.Background()
	client         = connect(os.Getenv("AWS_SECRET_ACCESS_KEY"))
	seen           = map[string]any{}
	given          struct {
		Tags       map[string]string
		Body       string
		Attributes map[string][2]string
		Batch      []string
	}
)

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func connect(secret string) *sqs.Client {
	key := aws.Credentials{AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: secret}
	provide := func(context.Context) (aws.Credentials, error) { return key, nil }
	return sqs.New(sqs.Options{
		BaseEndpoint: &endpoint,
		Region:       "us-east-1",
		Credentials:  aws.CredentialsProviderFunc(provide),
	})
}

func receive(url *string, most, wait int32) []types.Message {
	return must(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    url,
		MaxNumberOfMessages:         most,
		WaitTimeSeconds:             wait,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
		MessageAttributeNames:       []string{"All"},
	})).Messages
}

func gather(url *string, count int) (messages []types.Message) {
	for len(messages) < count {
		messages = append(messages, receive(url, 10, 10)...)
	}
	return messages
}

func bodies(messages []types.Message) []string {
	texts := []string{}
	for _, message := range messages {
		texts = append(texts, *message.Body)
	}
	return texts
}

func entryID(index int) *string {
	return aws.String(strconv.Itoa(index))
}

func releaseAll(url *string, messages []types.Message) int {
	input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: url}
	for index, message := range messages {
		input.Entries = append(input.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
			Id: entryID(index), ReceiptHandle: message.ReceiptHandle, VisibilityTimeout: 0,
		})
	}
	return len(must(client.ChangeMessageVisibilityBatch(ctx, input)).Successful)
}

func deleteAll(url *string, messages []types.Message) int {
	input := &sqs.DeleteMessageBatchInput{QueueUrl: url}
	for index, message := range messages {
		input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{
			Id: entryID(index), ReceiptHandle: message.ReceiptHandle,
		})
	}
	return len(must(client.DeleteMessageBatch(ctx, input)).Successful)
}

func setUpQueue() *string {
	url := must(client.CreateQueue(ctx, &sqs.CreateQueueInput{
		QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "600"}, Tags: given.Tags,
	})).QueueUrl
	found := must(client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name}))
	listed := must(client.ListQueues(ctx, &sqs.ListQueuesInput{QueueNamePrefix: &name}))
	seen["urls"] = append([]string{*url, *found.QueueUrl}, listed.QueueUrls...)
	seen["visibility timeout"] = must(client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: url, AttributeNames: []types.QueueAttributeName{"All"},
	})).Attributes["VisibilityTimeout"]
	seen["tags"] = must(client.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: url})).Tags
	return url
}

func givenAttributes() map[string]types.MessageAttributeValue {
	attributes := map[string]types.MessageAttributeValue{}
	for key, pair := range given.Attributes {
		value := types.MessageAttributeValue{DataType: &pair[0]}
		if strings.HasPrefix(pair[0], "Binary") {
			value.BinaryValue = must(hex.DecodeString(pair[1]))
		} else {
			value.StringValue = &pair[1]
		}
		attributes[key] = value
	}
	return attributes
}

func attributesOf(message types.Message) map[string][2]string {
	pairs := map[string][2]string{}
	for key, value := range message.MessageAttributes {
		text := aws.ToString(value.StringValue) + hex.EncodeToString(value.BinaryValue)
		pairs[key] = [2]string{*value.DataType, text}
	}
	return pairs
}

func passOneMessage(url *string) {
	sent := must(client.SendMessage(ctx, &sqs.SendMessageInput{
		QueueUrl: url, MessageBody: &given.Body, MessageAttributes: givenAttributes(),
	}))
	first := receive(url, 10, 10)[0]
	seen["body"] = first.Body
	seen["body digests"] = []*string{sent.MD5OfMessageBody, first.MD5OfBody}
	seen["attributes"] = attributesOf(first)
	seen["attribute digests"] = []*string{sent.MD5OfMessageAttributes, first.MD5OfMessageAttributes}
	seen["while in flight"] = bodies(receive(url, 10, 0))

	must(client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: url, ReceiptHandle: first.ReceiptHandle, VisibilityTimeout: 1,
	}))
	again := receive(url, 10, 10)[0]
	const count = "ApproximateReceiveCount"
	seen["ids"] = []*string{sent.MessageId, first.MessageId, again.MessageId}
	seen["counts"] = []string{first.Attributes[count], again.Attributes[count]}
	must(client.DeleteMessage(ctx, &sqs.DeleteMessageInput{
		QueueUrl: url, ReceiptHandle: again.ReceiptHandle,
	}))
}

func passABatch(url *string) {
	input := &sqs.SendMessageBatchInput{QueueUrl: url}
	for index, body := range given.Batch {
		entry := types.SendMessageBatchRequestEntry{Id: entryID(index), MessageBody: &body}
		input.Entries = append(input.Entries, entry)
	}
	sent := must(client.SendMessageBatch(ctx, input))
	var failed [][]any
	for _, entry := range sent.Failed {
		failed = append(failed, []any{entry.Id, entry.Code, entry.SenderFault})
	}
	seen["failed"] = failed
	messages := gather(url, releaseAll(url, gather(url, len(sent.Successful))))
	seen["batch"] = slices.Sorted(slices.Values(bodies(messages)))
	seen["deleted"] = deleteAll(url, messages)
}

func passGroups() *string {
	url := must(client.CreateQueue(ctx, &sqs.CreateQueueInput{
		QueueName:  aws.String(name + ".fifo"),
		Attributes: map[string]string{"FifoQueue": "true", "ContentBasedDeduplication": "true"},
	})).QueueUrl
	send := func(body string) *string {
		return must(client.SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: url, MessageBody: &body, MessageGroupId: aws.String(body[:1]),
		})).SequenceNumber
	}

	seen["sequence numbers"] = []*string{send("a1"), send("a2"), send("a1"), send("a3")}
	head := receive(url, 1, 10)
	send("b1")
	other := receive(url, 10, 10)
	deleteAll(url, slices.Concat(head, other))
	seen["groups"] = [][]string{bodies(head), bodies(other), bodies(receive(url, 10, 10))}
	return url
}

func refusal(_ any, err error) []any {
	var refused smithy.APIError
	var response *http.ResponseError
	if !errors.As(err, &refused) || !errors.As(err, &response) {
		return []any{fmt.Sprint(err)}
	}
	kind := ""
	if _, isGeneric := refused.(*smithy.GenericAPIError); !isGeneric {
		kind = reflect.TypeOf(refused).Elem().Name()
	}
	return []any{kind, refused.ErrorCode(), response.HTTPStatusCode()}
}

func meetErrors(url, deletedURL *string) {
	body := aws.String("x")
	twin := types.SendMessageBatchRequestEntry{Id: aws.String("twin"), MessageBody: body}
	seen["errors"] = [][]any{
		refusal(client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: deletedURL, MessageBody: body})),
		refusal(client.CreateQueue(ctx, &sqs.CreateQueueInput{
			QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "1"},
		})),
		refusal(client.DeleteMessage(ctx, &sqs.DeleteMessageInput{
			QueueUrl: url, ReceiptHandle: aws.String("invented"),
		})),
		refusal(client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{
			QueueUrl: url, Entries: []types.SendMessageBatchRequestEntry{twin, twin},
		})),
		refusal(connect("wrong").SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: url, MessageBody: body,
		})),
	}
}

func main() {
	if err := json.Unmarshal([]byte(os.Args[3]), &given); err != nil {
		panic(err)
	}
	standard := setUpQueue()
	passOneMessage(standard)
	passABatch(standard)
	fifo := passGroups()
	must(client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: fifo}))
	meetErrors(standard, fifo)
	fmt.Println(string(must(json.Marshal(seen))))
}
