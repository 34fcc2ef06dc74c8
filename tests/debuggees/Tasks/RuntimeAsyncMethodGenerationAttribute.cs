namespace System.Runtime.CompilerServices;

/// <summary>Keeps a method a state machine. The compiler knows it by name, and the framework 10 lacks it.</summary>
[AttributeUsage(AttributeTargets.Method)]
sealed class RuntimeAsyncMethodGenerationAttribute(bool runtimeAsync) : Attribute
{
    public bool RuntimeAsync => runtimeAsync;
}
