// Stands in for the `dotnet` program, which no NuGet pack has for musl. It too leaves everything to hostfxr.
int hostfxr_main(int count, char **arguments);

int main(int count, char **arguments)
{
    return hostfxr_main(count, arguments);
}
