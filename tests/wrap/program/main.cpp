extern "C" int other();

int main() {
    return other();
}
