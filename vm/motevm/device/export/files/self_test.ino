// Tests each model, and says how long that took.
@includes

static void report(const char *name, mote_status (*init)(mote_vm *), bool (*test)(mote_vm *)) {
    mote_vm vm;
    const unsigned long start = millis();
    const bool passed = init(&vm) == MOTE_OK && test(&vm);
    const unsigned long elapsed = millis() - start;
    Serial.print(name);
    Serial.print(passed ? ": self-test passed in " : ": self-test FAILED in ");
    Serial.print(elapsed);
    Serial.println(" ms");
}

void setup() {
    Serial.begin(115200);
}

void loop() {
@calls
    delay(2000);
}
