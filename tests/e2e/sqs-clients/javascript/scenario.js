// Takes the AWS SDK for JavaScript through the scenario of test_sqs_clients.py, and prints what it
// saw. The SDK itself checks the MD5 of each body that it sends or receives.
import { SQS, SQSServiceException } from "@aws-sdk/client-sqs";

const [endpoint, name] = process.argv.slice(2);
const given = JSON.parse(process.argv[4]);
const seen = {};

function connect(secretAccessKey) {
  const credentials = { accessKeyId: process.env.AWS_ACCESS_KEY_ID, secretAccessKey };
  return new SQS({ endpoint, region: "us-east-1", credentials });
}

const sqs = connect(process.env.AWS_SECRET_ACCESS_KEY);

async function receive(QueueUrl, { most = 10, wait = 10 } = {}) {
  const { Messages = [] } = await sqs.receiveMessage({
    QueueUrl,
    MaxNumberOfMessages: most,
    WaitTimeSeconds: wait,
    MessageSystemAttributeNames: ["All"],
    MessageAttributeNames: ["All"],
  });
  return Messages;
}

async function gather(QueueUrl, count) {
  const messages = [];
  while (messages.length < count) messages.push(...(await receive(QueueUrl)));
  return messages;
}

const bodies = (messages) => messages.map((message) => message.Body);

const handles = (messages, members) =>
  messages.map(({ ReceiptHandle }, index) => ({ Id: `${index}`, ReceiptHandle, ...members }));

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

async function setUpQueue() {
  const { QueueUrl } = await sqs.createQueue({
    QueueName: name,
    Attributes: { VisibilityTimeout: "600" },
    tags: given.tags,
  });
  const found = await sqs.getQueueUrl({ QueueName: name });
  const listed = await sqs.listQueues({ QueueNamePrefix: name });
  const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] });
  seen.urls = [QueueUrl, found.QueueUrl, ...listed.QueueUrls];
  seen["visibility timeout"] = Attributes.VisibilityTimeout;
  seen.tags = (await sqs.listQueueTags({ QueueUrl })).Tags;
  return QueueUrl;
}

async function passOneMessage(QueueUrl) {
  const MessageAttributes = mapValues(given.attributes, ([DataType, text]) =>
    DataType.startsWith("Binary")
      ? { DataType, BinaryValue: Buffer.from(text, "hex") }
      : { DataType, StringValue: text },
  );
  const sent = await sqs.sendMessage({ QueueUrl, MessageBody: given.body, MessageAttributes });
  const [first] = await receive(QueueUrl);
  seen.body = first.Body;
  seen["body digests"] = [sent.MD5OfMessageBody, first.MD5OfBody];
  seen.attributes = mapValues(first.MessageAttributes, (value) => [
    value.DataType,
    value.StringValue ?? Buffer.from(value.BinaryValue).toString("hex"),
  ]);
  seen["attribute digests"] = [sent, first].map((each) => each.MD5OfMessageAttributes);
  seen["while in flight"] = bodies(await receive(QueueUrl, { wait: 0 }));

  const { ReceiptHandle } = first;
  await sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle, VisibilityTimeout: 1 });
  const [again] = await receive(QueueUrl);
  seen.ids = [sent, first, again].map((each) => each.MessageId);
  seen.counts = [first, again].map((each) => each.Attributes.ApproximateReceiveCount);
  await sqs.deleteMessage({ QueueUrl, ReceiptHandle: again.ReceiptHandle });
}

async function passABatch(QueueUrl) {
  const Entries = given.batch.map((MessageBody, index) => ({ Id: `${index}`, MessageBody }));
  const sent = await sqs.sendMessageBatch({ QueueUrl, Entries });
  seen.failed = sent.Failed.map((each) => [each.Id, each.Code, each.SenderFault]);
  const releases = handles(await gather(QueueUrl, sent.Successful.length), {
    VisibilityTimeout: 0,
  });
  const released = await sqs.changeMessageVisibilityBatch({ QueueUrl, Entries: releases });
  const messages = await gather(QueueUrl, released.Successful.length);
  const deleted = await sqs.deleteMessageBatch({ QueueUrl, Entries: handles(messages) });
  seen.batch = bodies(messages).sort();
  seen.deleted = deleted.Successful.length;
}

async function passGroups() {
  const { QueueUrl } = await sqs.createQueue({
    QueueName: `${name}.fifo`,
    Attributes: { FifoQueue: "true", ContentBasedDeduplication: "true" },
  });
  const send = (body) => sqs.sendMessage({ QueueUrl, MessageBody: body, MessageGroupId: body[0] });

  const sent = [await send("a1"), await send("a2"), await send("a1"), await send("a3")];
  seen["sequence numbers"] = sent.map((each) => each.SequenceNumber);
  const head = await receive(QueueUrl, { most: 1 });
  await send("b1");
  const other = await receive(QueueUrl);
  await sqs.deleteMessageBatch({ QueueUrl, Entries: handles([...head, ...other]) });
  seen.groups = [head, other, await receive(QueueUrl)].map(bodies);
  return QueueUrl;
}

async function refusal(call) {
  try {
    await call;
    return null;
  } catch (error) {
    if (!(error instanceof SQSServiceException)) throw error;
    const kind = error.constructor === SQSServiceException ? "" : error.constructor.name;
    return [kind, error.Code, error.$metadata.httpStatusCode];
  }
}

async function meetErrors(QueueUrl, deletedUrl) {
  const twin = { Id: "twin", MessageBody: "x" };
  seen.errors = [
    await refusal(sqs.sendMessage({ QueueUrl: deletedUrl, MessageBody: "x" })),
    await refusal(sqs.createQueue({ QueueName: name, Attributes: { VisibilityTimeout: "1" } })),
    await refusal(sqs.deleteMessage({ QueueUrl, ReceiptHandle: "invented" })),
    await refusal(sqs.sendMessageBatch({ QueueUrl, Entries: [twin, twin] })),
    await refusal(connect("wrong").sendMessage({ QueueUrl, MessageBody: "x" })),
  ];
}

const standard = await setUpQueue();
await passOneMessage(standard);
await passABatch(standard);
const fifo = await passGroups();
await sqs.deleteQueue({ QueueUrl: fifo });
await meetErrors(standard, fifo);
console.log(JSON.stringify(seen));
